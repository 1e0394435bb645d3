# Every key, and every form of argument. targets.c writes the source.
source: fixed.ptx
buffers:
  x: &like {type: fp32, count: 1_024, init: iota}
  y: {<<: *like, init: {random: [-2, 2], seed: 0x7}, save: y.npy}
  z:
    type: int8
    count: 1e2
    init: 3
    expect: 3
    tolerance: 0
  h: {type: fp16, count: 4096, init: random, expect: random}
  scale: {type: fp32, init: 0.5}
launches:
  - {kernel: copy, grid: [2], block: [32, 2], args: [x+16, y, 100, 0.5], repeat: 2, stream: 1}
  - kernel: _Z4copyPfS_if
    grid: [2, 1, 1]
    block: 64
    cluster: [2]
    shared: 1 KiB
    registers: 32
    args: [y, x, true, {fp32: 3}]
  - kernel: shapes
    grid: 1
    args:
      - {tensor_map: h, shape: [64, 64], strides: [64, 1], box: [8, 32], swizzle: 64, fill: nan}
      - [z, 64, 0.5, {int8: [1, 2]}, [{fp16: 0.5}]]
