# Two pods that are Ready for as long as they have the file /www/ok.
tag: v1
hook: false # true runs a Job before each upgrade, which leaves no trace in the cluster
selects: api # any other value changes an immutable field
