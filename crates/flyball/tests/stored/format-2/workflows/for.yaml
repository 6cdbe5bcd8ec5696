document: {dsl: 1.0.3, namespace: stored, name: for, version: 1.0.0}
do:
  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}
  - each:
      for: {each: colour, at: at, in: '${ ["red", "green", "blue"] }'}
      do:
        - hear:
            listen: {to: {one: {with: {type: painted}}}}
            export: {as: '${ $context | .done += [[$at, $colour, $output[0]]] }'}
  - end: {set: '${ $context.done }'}
