# Starts order.yaml for three orders, of which two are paid.
steps:
  - generate: 3
  - map: '{id: (. + 1), patience: "PT2S"}'
  - workflow: {file: order.yaml, id: 'order-${ .id }'}
  - write_file: '-'

  - generate: 2
  - map: '{order: (. + 1)}'
  - signal: {type: shop.paid, id: '${ .order }'}
