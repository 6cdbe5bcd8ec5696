document: {dsl: 1.0.3, namespace: stored, name: faulted, version: 1.0.0}
do:
  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}
  - read: {run: {shell: {command: cat mended}}, output: {as: '{text: ., order: $input.order}'}}
