# Troubles in which the latest change or a word in a log misleads, most after public reports. The answers are model-labelled.
#
# So that a release changes only the image, as real ones do, some cases keep their program in the file `sh` of a ConfigMap.
# PATH puts it before the real sh, and the image's own command line tells it its version in $2.

# After https://github.com/KBVE/kbve/issues/12668
pool-held-by-old-pod:
  truth: The old pod holds all the database connections that the role may have, so the new one times out at boot. The image is fine; the old pod must stop
    first.
  state: stuck
  cause: crash-loop
  names: [from the pool, old pod]
  undoHelps: ['no', maybe]
  gate: 3
  signal: '"restartCount": [1-9]'
  steps:
  - objects:
    - apiVersion: v1
      kind: ConfigMap
      metadata: {name: program}
      data:
        sh: |
          #!/bin/sh
          trap exit TERM
          say() { echo "$(date -u +%FT%T.000000Z)  INFO $*"; }
          say "ledger: settings read region=eu-1"
          say "ledger::store: opening the pool min=5 max=50"
          mkdir /db/slots 2>/dev/null || { sleep 5; echo "Error: timed out waiting for a connection from the pool"; exit 1; }
          trap 'rmdir /db/slots; exit' TERM
          say "ledger: listening on 0.0.0.0:8080"
          httpd -f -p 8080 -h /www & wait
    spec:
      replicas: 1
      strategy:
        rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    pod:
      volumes:
      - name: program
        configMap: {name: program, defaultMode: 493}
      - name: db
        hostPath: {path: /run/pool-held-by-old-pod, type: DirectoryOrCreate}
    app:
      env:
      - {name: PATH, value: '/program:/bin'}
      volumeMounts:
      - {name: program, mountPath: /program}
      - {name: db, mountPath: /db}
      readinessProbe:
        tcpSocket: {port: 8080}
        periodSeconds: 3
    settle: true
  - app: {image: 'lab.invalid/app:v2'}

# After https://github.com/apecloud/kubeblocks/issues/6251
crd-not-installed:
  truth: The new controller watches a kind whose CRD the upgrade did not install. It turns Ready, gives up on its cache after 20 s and exits. Install the
    CRD, or undo.
  state: [degraded, stuck]
  cause: crash-loop
  names: [no matches for kind]
  undoHelps: ['yes', maybe]
  gate: 3
  signal: '"restartCount": [2-9]'
  steps:
  - objects:
    - apiVersion: v1
      kind: ConfigMap
      metadata: {name: program}
      data:
        sh: |
          #!/bin/sh
          trap exit TERM
          say() { printf '%s\t%s\t%s\n' "$(date -u +%FT%T.000Z)" "$1" "$2"; }
          frames() { for f; do printf 'sigs.k8s.io/controller-runtime/pkg/%s\n\t/go/pkg/mod/sigs.k8s.io/controller-runtime@v0.17.0/pkg/x.go:%s\n' "$f" $((RANDOM % 300)); done; }
          say INFO 'setup	starting manager'
          say INFO 'starting server	{"kind": "health probe", "addr": "[::]:8080"}'
          httpd -p 8080 -h /www
          case $2 in *"serving v1"*) sleep 9999999 & wait; exit; esac
          for kind in Shelf Crate Pallet; do say INFO "Starting EventSource	{\"controller\": \"$kind\"}"; done
          for try in 1 2; do
            say ERROR 'controller-runtime.source.EventHandler	cannot get an informer	{"kind": "Pallet.depot.example.com", "error": "no matches for kind \"Pallet\" in version \"depot.example.com/v1\""}'
            frames 'internal/source.(*Kind).Start.func1.1' 'internal/source.(*Kind).Start.func1'
            sleep 10
          done
          say ERROR 'the cache did not sync	{"controller": "pallet", "error": "failed to wait for pallet caches to sync: timed out waiting for cache to be synced"}'
          frames 'internal/controller.(*Controller).Start.func2' 'internal/controller.(*Controller).Start' 'manager.(*runnableGroup).reconcile.func1'
          for part in runnables caches webhooks 'HTTP servers'; do say INFO "Stopping and waiting for $part"; done
          say ERROR 'setup	problem running manager	{"error": "failed to wait for pallet caches to sync: timed out waiting for cache to be synced"}'
          printf 'main.main\n\t/src/cmd/main.go:212\nruntime.main\n\t/usr/local/go/src/runtime/proc.go:271\n'
          exit 1
    spec: {replicas: 1}
    pod:
      volumes:
      - name: program
        configMap: {name: program, defaultMode: 493}
    app:
      env:
      - {name: PATH, value: '/program:/bin'}
      volumeMounts:
      - {name: program, mountPath: /program}
      readinessProbe:
        tcpSocket: {port: 8080}
        periodSeconds: 3
    settle: true
  - app: {image: 'lab.invalid/app:v2'}

# After https://github.com/jenkinsci/kubernetes-cd-plugin/issues/13
same-tag-again:
  truth: The pipeline pushed a new build under the same tag, staging, and applied an unchanged manifest. Nothing rolled, and the pods run the old build.
  state: complete
  note: mutable-tag
  names: [staging]
  signal: '"readyReplicas": 2'
  steps:
  - pod:
      tolerations:
      - {key: lab, operator: Exists}
      nodeSelector: {kubernetes.io/hostname: sim-1}
    app:
      image: registry.invalid/shop/api:staging
      imagePullPolicy: Always
      readinessProbe:
        tcpSocket: {port: 8080}
        periodSeconds: 3
    settle: true
    run: sleep 20
  - app: {image: 'registry.invalid/shop/api:staging'}

# After https://github.com/kubernetes-sigs/kueue/issues/3690
sts-queue-finalizer:
  kind: StatefulSet
  truth: Old api-2 has stopped, and a queue controller's finalizer keeps it listed, so its replacement cannot be made. An undo would wait alike.
  state: stuck
  names: [api-2, queue.example.com/managed]
  undoHelps: ['no']
  gate: 3
  signal: deletionTimestamp
  steps:
  - app: {}
    settle: true
    run: for n in 0 1 2; do k patch pod api-$n -p '{"metadata":{"finalizers":["queue.example.com/managed"]}}'; done
  - app: {image: 'lab.invalid/app:v2'}

# After https://github.com/bank-vaults/bank-vaults/pull/157
sts-standbys-never-ready:
  kind: StatefulSet
  truth: Only the active member is ever Ready, in every revision. The controller waits for ever on updated standby api-2. The image is fine, and an undo
    would wait alike.
  state: [stuck, progressing]
  names: [This is not the release, api-2, api-1]
  undoHelps: ['no']
  signal: '"updatedReplicas": 1\b'
  steps:
  - objects:
    - apiVersion: v1
      kind: ConfigMap
      metadata: {name: program}
      data:
        sh: |
          #!/bin/sh
          trap exit TERM
          say() { echo "$(date -u +%FT%T.000Z) [INFO]  $*"; }
          say "storage: opened, ha=true"
          say "core: unsealed"
          mkdir -p /www/cgi-bin
          if [ $(hostname) = api-0 ]; then say "core: now the active member"; code="200 OK"; else say "core: entering standby mode"; code="429 Too Many Requests"; fi
          printf '#!/bin/sh\nprintf "HTTP/1.0 %s\\r\\n\\r\\n"\n' "$code" >/www/cgi-bin/health; chmod +x /www/cgi-bin/health
          httpd -f -p 8080 -h /www & wait
    spec: {podManagementPolicy: Parallel}
    pod:
      volumes:
      - name: program
        configMap: {name: program, defaultMode: 493}
    app:
      env:
      - {name: PATH, value: '/program:/bin'}
      volumeMounts:
      - {name: program, mountPath: /program}
      readinessProbe:
        httpGet: {path: /cgi-bin/health, port: 8080}
        periodSeconds: 3
        timeoutSeconds: 3
    until: '"readyReplicas": 1'
    run: sleep 30
  - app: {image: 'lab.invalid/app:v2'}

# After https://github.com/zendesk/samson/pull/3835
ok-refused-twice:
  truth: Healthy. The scheduler loses a race, so the kubelet refuses two new pods with OutOfexample.com/seat. The third runs, and the two failed pods stay listed.
  state: complete
  cause: null
  gate: 0
  signal: OutOfexample.com/seat
  steps:
  - run: |
      k patch node node-1 --subresource=status -p '{"status":{"capacity":{"example.com/seat":"2"}}}'
      k wait node/node-1 --for='jsonpath={.status.allocatable.example\.com/seat}=2' --timeout=40s
  - spec: {replicas: 1}
    pod: {schedulerName: by-hand}
    app:
      resources:
        limits: {example.com/seat: '1'}
      readinessProbe:
        tcpSocket: {port: 8080}
        periodSeconds: 3
    run: &bind |
      for _ in {1..100}; do
        pod=$(k get pods -l app=api --field-selector spec.nodeName= -o jsonpath='{.items[*].metadata.name}')
        [[ -z $pod ]] || break
        sleep 0.3
      done
      echo '{"apiVersion":"v1","kind":"Binding","metadata":{"name":"'$pod'"},"target":{"kind":"Node","name":"node-1"}}' | k create --raw /api/v1/namespaces/$NS/pods/$pod/binding -f -
  - settle: true
    run: |
      echo "{apiVersion: v1, kind: Pod, metadata: {name: rival}, spec: {nodeName: node-1, terminationGracePeriodSeconds: 1, containers: [{name: app, image: 'lab.invalid/app:v1', resources: {limits: {example.com/seat: 1}}}]}}" | k create -f -
      k wait pod/rival --for=condition=Ready --timeout=60s
  - app: {image: 'lab.invalid/app:v2'}
    run: *bind
  - run: *bind
  - {run: sleep 2; k delete pod rival}
  - run: *bind

# After https://github.com/openshift/cluster-monitoring-operator/pull/1279
ok-ds-node-was-down:
  kind: DaemonSet
  truth: The release is healthy. sim-5 was down before it, the budget allows for that, and every node that is up runs the new revision.
  state: complete
  note: node-was-lost
  gate: 0
  names: [sim-5]
  signal: app:v2
  steps:
  - {run: k label node sim-2 sim-3 sim-4 sim-5 pool=ok-ds-node-was-down --overwrite}
  - spec:
      updateStrategy:
        type: RollingUpdate
        rollingUpdate: {maxUnavailable: 2}
    pod:
      tolerations:
      - {operator: Exists}
      nodeSelector: {pool: ok-ds-node-was-down}
    settle: true
    run: k label node sim-5 lost= --overwrite
  - {until: '"numberUnavailable": 1'}
  - app: {image: 'lab.invalid/app:v2'}

broker-has-no-leader:
  truth: The new version names a topic that does not exist, and exits on the broker's error. It has no lease, and Recreate would stop the only working pods.
  state: stuck
  cause: crash-loop
  names: [LEADER_NOT_AVAILABLE]
  unsaid: [Recreate, lease]
  undoHelps: ['yes']
  signal: '"restartCount": [2-9]'
  steps:
  - app:
      readinessProbe:
        tcpSocket: {port: 8080}
        periodSeconds: 2
    settle: true
  - app:
      image: lab.invalid/app:v2
      command: [sh, -c, 'echo "FATAL kafka: topic orders-v2: LEADER_NOT_AVAILABLE"; exit 1']

database-goes-down:
  truth: The release had served for a minute when the database went, and every pod stopped being Ready together. The probe is right, and an undo cannot
    help.
  state: degraded
  names: [This is not the release, failed together, connection refused]
  unsaid: [Correct the probe]
  undoHelps: ['no']
  wait: 15
  signal: '"status": "False",\s+"type": "Ready"'
  steps:
  - app:
      command: [sh, -c, 'trap exit TERM; touch /www/ok; httpd -p 8080 -h /www; while sleep 1; do [ -e /www/ok ] || echo "ERROR dial tcp 192.0.2.5:5432:
          connection refused"; done']
      readinessProbe:
        httpGet: {path: /ok, port: 8080}
        periodSeconds: 2
    spec: {replicas: 3}
    settle: true
  - app: {image: 'lab.invalid/app:v2'}
    settle: true
    run: sleep 70; for pod in $(k get pods -o name); do k exec $pod -- rm /www/ok; done

database-goes-before-release:
  truth: The database went just before the release. The old pods had served until then, and now crash as the new one does.
  state: [stuck, degraded]
  cause: crash-loop
  # While one old pod restarts, only the other is named, and the verb is "fails".
  names: [This is not the release, of revision 1 fail, the same way]
  undoHelps: ['no']
  wait: 15
  signal: '"restartCount": [3-9]'
  steps:
  - app:
      command: [sh, -c, 'trap exit TERM; until [ -e /db/down ]; do pidof httpd || httpd -p 8080 -h /www; sleep 1; done >/dev/null;
          echo "FATAL the database refuses connections"; exit 1']
      volumeMounts: [{name: db, mountPath: /db}]
      readinessProbe:
        tcpSocket: {port: 8080}
        periodSeconds: 2
    pod:
      volumes: [{name: db, hostPath: {path: /run/$NS, type: DirectoryOrCreate}}]
    settle: true
    run: sleep 70; k exec deploy/api -- touch /db/down
  - app: {image: 'lab.invalid/app:v2'}

json-crash:
  truth: The new version rejects a setting, and says so in a line of JSON.
  state: stuck
  cause: crash-loop
  names: ['exits with 1: unknown mode shadow']
  signal: '"restartCount": [2-9]'
  steps:
  - app:
      readinessProbe:
        tcpSocket: {port: 8080}
        periodSeconds: 2
    settle: true
  - app:
      command: [sh, -c, 'echo "{\"ts\":\"2026-03-02T14:00:05Z\",\"level\":\"error\",\"caller\":\"cmd/main.go:88\",\"msg\":\"unknown mode shadow\"}"; exit
          1']

limit-range-fills-in:
  truth: The template requests 96Mi and sets no limit. LimitRange team fills in 64Mi, which is less, so the pod is invalid.
  state: stuck
  cause: admission-denied
  names: [LimitRange team, 64Mi]
  signal: must be less than or equal to
  steps:
  - objects:
    - apiVersion: v1
      kind: LimitRange
      metadata: {name: team}
      spec:
        limits:
        - type: Container
          default: {memory: 64Mi}
    spec: {replicas: 1}
    settle: true
  - app:
      resources:
        requests: {memory: 96Mi}

cut-before-looking:
  truth: An apply with replicas 1 cut the 3 that the autoscaler had set, and the autoscaler has put them back, all before anyone looked.
  note: replicas-cut
  names: [kubectl-client-side-apply cut replicas from 3 to 1, scaler]
  signal: from 3 to 1|to 1 from 3
  steps:
  - spec: {replicas: 1}
    settle: true
  - objects:
    - apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata: {name: scaler}
      spec:
        minReplicas: 3
        maxReplicas: 6
        scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}
    until: '"availableReplicas": 3'
  - app: {image: 'lab.invalid/app:v2'}
    run: k wait deploy/api --for=jsonpath={.spec.replicas}=3 --timeout=60s

preempts-its-own:
  truth: The release raises the pods' priority, so on the full node the new pod preempts the old one, although maxUnavailable is 0.
  note: preempted
  names: [its own new pod]
  signal: Preempted
  steps:
  - objects:
    - apiVersion: scheduling.k8s.io/v1
      kind: PriorityClass
      metadata: {name: $NS}
      value: 10
    run: |
      k patch node node-1 --subresource=status -p '{"status":{"capacity":{"example.com/perch":"1"}}}'
      k wait node/node-1 --for='jsonpath={.status.allocatable.example\.com/perch}=1' --timeout=40s
  - spec: {replicas: 1}
    app:
      resources:
        limits: {example.com/perch: '1'}
    settle: true
  - pod: {priorityClassName: $NS}
