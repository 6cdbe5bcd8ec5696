document: {dsl: 1.0.3, namespace: shop, name: sale, version: 1.0.0}
do:
  - fulfil: {run: {workflow: {namespace: shop, name: fulfil, version: 1.0.0, input: {order: 7}}}}
