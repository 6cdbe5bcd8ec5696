document: {dsl: 1.0.3, namespace: stored, name: run, version: 1.0.0}
do:
  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}
  - pack:
      run:
        shell:
          command: 'echo $FLYBALL_CALL_ID >> run-ids; until [ -e go ]; do sleep 0.05; done; printf "packed $1"'
          arguments: ['${ .order }']
