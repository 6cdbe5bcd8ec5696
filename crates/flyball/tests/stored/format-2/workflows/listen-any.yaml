document: {dsl: 1.0.3, namespace: stored, name: listen-any, version: 1.0.0}
do:
  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}
  - hear: {listen: {to: {any: [with: {type: approved}, with: {type: rejected}]}}}
