"""The trace that every release must read, and the parts to build others from."""

from support import tree

V1_TRACE = tree.SOURCE / "test/fixtures/traces/v1.trace"


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(**fields):
    """Encodes fields named by number, such as f1=b"text" and f2=7."""
    encoded = b""
    for name, value in fields.items():
        number = int(name[1:]) << 3
        if isinstance(value, bytes):
            encoded += varint(number | 2) + varint(len(value)) + value
        else:
            encoded += varint(number) + varint(value)
    return encoded


def record(**fields):
    body = message(**fields)
    return varint(len(body)) + body


def header(pid=1, version=1):
    return record(f1=message(f1=b"cmt-trace", f2=version, f3=pid))
