steps:
  - read_file: keys.jsonl
  - name: send
    run: [sh, -c, 'printf "$RELEASE"']
    once: .id
  - map: .stdout
  - write_file: '-'
