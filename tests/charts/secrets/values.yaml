# From 2 on, the pods and the hook fail. At 3, the API server refuses the Secret.
step: 1
