apiVersion: v2
name: pipeline
version: 1.0.0
