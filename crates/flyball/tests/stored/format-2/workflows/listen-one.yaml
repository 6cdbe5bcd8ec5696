document: {dsl: 1.0.3, namespace: stored, name: listen-one, version: 1.0.0}
do:
  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}
  - hear:
      listen: {to: {one: {with: {type: paid}, correlate: {order: {from: .data.order, expect: '${ .order }'}}}}}
