# Plans 10,000 orders in batches on a pool that other flows may share.
pools:
  planning: {threads: 20}
steps:
  - generate: 1
  - map: '{orders: [range(10000) | {id: ., pallets: (. % 7 + 1)}]}'
  - bulk:
      tasks: .orders
      batch_size: queue
      min_batch_size: 800
      steps:
        - map: '[{orders: length, trucks: (map(.pallets) | add / 33 | ceil)}]'
    pool: planning
  - map: '{batches: length, sizes: (map(.orders) | unique), trucks: (map(.trucks) | add)}'
  - write_file: '-'
