steps:
  - generate: {every: 1h}
