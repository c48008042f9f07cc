backends: [vulkan, cpu]
sharing:
  preempt: always
  slice: 10us
