apiVersion: v2
name: probed
version: 0.1.0
