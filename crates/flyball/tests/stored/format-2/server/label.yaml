steps:
  - map: '"\($params.prefix)-\(.id)"'
