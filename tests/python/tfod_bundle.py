"""Writes a TensorFlow checkpoint, so that reading one is tested where TensorFlow is not."""

import struct

import google_crc32c

FLOAT, STRING = 1, 7


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def checksum(content):
    crc = google_crc32c.value(content)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def object_graph(paths):
    nodes, numbers = [b""], {"": 0}
    for path in paths:
        parent = ""
        for name in path.split("/"):
            if (own := f"{parent}/{name}") not in numbers:
                numbers[own] = len(nodes)
                nodes[numbers[parent]] += field(1, field(1, len(nodes)) + field(2, name.encode()))
                nodes.append(b"")
            parent = own
        nodes[-1] += field(2, field(1, b"VARIABLE_VALUE") + field(3, path.encode()))
    graph = b"".join(field(1, node) for node in nodes)
    return varint(len(graph)) + bytes(4) + graph


def table(entries):
    content = bytearray()

    def block(pairs):
        rows = (b"\0" + varint(len(key)) + varint(len(value)) + key + value for key, value in pairs)
        body = b"".join(rows) + struct.pack("<II", 0, 1)
        handle = varint(len(content)) + varint(len(body))
        content.extend(body + b"\0" + checksum(body + b"\0"))
        return handle

    rows = block(sorted(entries.items()))
    footer = block([]) + block([(b"\xff", rows)])
    return bytes(content) + footer.ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57)


def write_checkpoint(prefix, variables, has_graph=True):
    items = [(path, FLOAT, one.shape, one.numpy().tobytes()) for path, one in variables.items()]
    if has_graph:
        items.append(("_CHECKPOINTABLE_OBJECT_GRAPH", STRING, (), object_graph(variables)))
    entries, data = {b"": field(1, 1)}, bytearray()
    for key, kind, shape, content in items:
        sides = b"".join(field(2, field(1, side)) for side in shape)
        place = field(4, len(data)) + field(5, len(content))
        entries[key.encode()] = (
            field(1, kind) + field(2, sides) + place + b"\x35" + checksum(content)
        )
        data += content
    prefix.parent.mkdir(parents=True, exist_ok=True)
    prefix.with_name(f"{prefix.name}.index").write_bytes(table(entries))
    prefix.with_name(f"{prefix.name}.data-00000-of-00001").write_bytes(data)
