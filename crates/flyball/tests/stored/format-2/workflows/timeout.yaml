document: {dsl: 1.0.3, namespace: stored, name: timeout, version: 1.0.0}
do:
  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}
  - guarded:
      try:
        - hear: {listen: {to: {one: {with: {type: never}}}}, timeout: {after: PT1H}}
      catch:
        do:
          - end: {set: '${ $error | {status, instance} }'}
