document: {dsl: 1.0.3, namespace: stored, name: approval, version: 1.0.0}
do:
  - hear: {listen: {to: {one: {with: {type: approved}}}}, output: {as: '$input + {by: .[0]}'}}
