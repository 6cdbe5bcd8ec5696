document: {dsl: 1.0.3, namespace: stored, name: wait, version: 1.0.0}
do:
  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}
  - pause: {wait: PT1H}
  - end: {set: {waited: '${ .order }'}}
