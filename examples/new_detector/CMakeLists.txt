cmake_minimum_required(VERSION 3.25)
project(new_detector LANGUAGES C CXX)

find_package(boxwright REQUIRED)

add_executable(new_detector main.cpp)
target_link_libraries(new_detector PRIVATE boxwright::boxwright)
