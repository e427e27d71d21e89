version: 1
tenants:
  web:
    tokens:
      - name: ci
        role: operator
        sha256: 133ab59ca3a70da06fd9fa3fc3852f272a5312e407c1ba0785301108ab750b5e
