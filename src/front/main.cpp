#ifdef BOXWRIGHT_TCMALLOC
#include <gperftools/malloc_extension.h>
#endif

#include "front/program.h"

int main(int count, char** arguments) {
#ifdef BOXWRIGHT_TCMALLOC
  MallocExtension::instance()->SetMemoryReleaseRate(0);  // The next step needs it all again.
#endif
  return boxwright::run_program(count, arguments);
}
