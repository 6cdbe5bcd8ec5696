document: {dsl: 1.0.3, namespace: stored, name: listen-all, version: 1.0.0}
do:
  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}
  - hear:
      listen:
        to:
          all:
            - {with: {type: heat}, correlate: {room: {from: .data.room}}}
            - {with: {type: damp}, correlate: {room: {from: .data.room}}}
