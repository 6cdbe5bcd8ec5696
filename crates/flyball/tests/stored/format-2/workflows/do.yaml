document: {dsl: 1.0.3, namespace: stored, name: do, version: 1.0.0}
do:
  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}
  - outer:
      do:
        - note: {set: {note: kept}, export: {as: '${ . }'}}
        - inner:
            do:
              - hear: {listen: {to: {one: {with: {type: nested}}}}}
            output: {as: '{heard: .[0], input: $input}'}
      output: {as: '. + {order: $input.order, context: $context}'}
