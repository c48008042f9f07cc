backends: [opencl, cpu]
sharing:
  preempt: always
  slice: 10us
