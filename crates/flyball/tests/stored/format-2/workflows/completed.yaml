document: {dsl: 1.0.3, namespace: stored, name: completed, version: 1.0.0}
do:
  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}
  - end: {set: {done: '${ .order }'}}
