backends: [cpu]
