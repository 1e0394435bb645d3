"""Writing launch files and .npy arrays, without NumPy."""

import ast
import json
import struct

from support.harness import Case

CODES = {"<f2": "e", "<f4": "f", "<f8": "d", "<i4": "i", "<u4": "I"}


def npy_bytes(values, descr):
    header = repr({"descr": descr, "fortran_order": False, "shape": (len(values),)})
    header = header.ljust(117) + "\n"
    return (b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() +
            struct.pack(f"<{len(values)}{CODES[descr]}", *values))


def npy_values(data):
    end = 10 + struct.unpack("<H", data[8:10])[0]
    header = ast.literal_eval(data[10:end].decode())
    return list(struct.unpack(f"<{header['shape'][0]}{CODES[header['descr']]}", data[end:]))


class KernelCase(Case):
    def array(self, name, values, descr="<f4"):
        (self.folder / name).write_bytes(npy_bytes(values, descr))
        return name

    def saved(self, buffer):
        return npy_values((self.folder / f"{buffer}.out.npy").read_bytes())

    def launch_file(self, source, buffers, *launches):
        """A buffer that is only a number is so many int32 zeros. All are saved. JSON is YAML."""
        buffers = {name: {"type": "int32", "count": spec} if isinstance(spec, int) else spec
                   for name, spec in buffers.items()}
        buffers = {name: {**spec, "save": f"{name}.out.npy"} for name, spec in buffers.items()}
        parts = {"source": str(source), "buffers": buffers, "launches": launches}
        self.write("run.yaml", "".join(f"{key}: {json.dumps(parts[key])}\n" for key in parts))
        return "run.yaml"
