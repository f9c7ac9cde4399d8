apiVersion: v2
name: secrets
description: Has a secret in every place that rolltop reads. Each one holds the word PLANTED.
version: 1.0.0
