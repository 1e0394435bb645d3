# gpusim --config h100 workloads/examples/saxpy.yaml
source: saxpy.ptx # or saxpy.cu, if nvcc or clang is installed
buffers:
  x: {type: fp32, count: 1048576, init: 4}
  y: {type: fp32, count: 1048576, init: 2, expect: 14}
launches:
  - {kernel: saxpy, grid: [4096], block: [256], args: [1048576, 3.0, x, y]}
