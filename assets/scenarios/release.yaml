version: 1
title: One wrong setting breaks two workloads of a release, and you undo both
deployment: {name: api, replicas: 4}
pod:
  image: registry.example.com/shop/api:2.4.0
  env: {DB_HOST: db}
others:
  - deployment: {name: web, replicas: 4}
    pod:
      image: registry.example.com/shop/web:2.4.0
      env: {DB_HOST: db}
  - deployment: {name: db, kind: StatefulSet, replicas: 2}
    pod:
      image: registry.example.com/shop/db:16.4
story:
  - say: Three workloads make up the shop. Here comes a release for two of them.
  - wait: 3s
  - release: {env: {DB_HOST: db-new}, fault: crash, log: ["FATAL cannot resolve db-new"]}
  - release: {of: web, env: {DB_HOST: db-new}, fault: crash, log: ["FATAL cannot resolve db-new"]}
  - wait: 12s
  - say: Both fail for one reason. Enter opens a workload, and Esc comes back.
  - wait: 6s
  - say: Press u to preview an undo of both, then Enter. The database is left alone.
  - invite: undo
  - until: drained
  - say: Recovered. `rolltop demo --list` has more scenarios; q quits.
