steps:
  - generate: 1
  - map: error("out of stock")
