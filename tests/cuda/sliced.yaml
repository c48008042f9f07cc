backends: [cuda, cpu]
sharing:
  preempt: always
  slice: 10us
