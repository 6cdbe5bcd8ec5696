document: {dsl: 1.0.3, namespace: shop, name: fulfil, version: 1.0.0}
do:
  - charge: {run: {shell: {command: 'echo $1 >> charges', arguments: ['${ .order }']}}}
  - ship: {run: {shell: {command: cat mended}}}
