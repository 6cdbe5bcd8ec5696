document: {dsl: 1.0.3, namespace: stored, name: parent, version: 1.0.0}
do:
  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}
  - delegate:
      run: {workflow: {namespace: stored, name: child, version: 1.0.0, input: {part: '${ .order }'}}}
  - end: {set: {child: '${ . }'}}
