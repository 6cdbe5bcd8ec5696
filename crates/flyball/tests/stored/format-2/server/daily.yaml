document: {dsl: 1.0.3, namespace: stored, name: daily, version: 1.0.0}
schedule: {every: P1D}
do:
  - echo: {set: '${ . }'}
