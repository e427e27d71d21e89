# Those fields of the Prometheus operator's and KEDA's resources that the chart uses. The API server refuses any other.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: ServiceMonitor, plural: servicemonitors}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [selector, endpoints]
              properties:
                selector:
                  type: object
                  properties:
                    matchLabels: {type: object, additionalProperties: &text {type: string}}
                endpoints:
                  type: array
                  items:
                    type: object
                    properties:
                      port: *text
                      path: *text
                      scheme: {type: string, enum: [http, https]}
                      interval: *text
                      relabelings:
                        type: array
                        items: {type: object, properties: {action: *text, targetLabel: *text, replacement: *text}}
                      authorization:
                        type: object
                        properties:
                          credentials: &key {type: object, required: [key], properties: {name: *text, key: *text}}
                      tlsConfig:
                        type: object
                        properties:
                          serverName: *text
                          ca: {type: object, properties: {secret: *key}}
                          cert: {type: object, properties: {secret: *key}}
                          keySecret: *key
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: prometheusrules.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: PrometheusRule, plural: prometheusrules}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                groups:
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: &text {type: string}
                      rules:
                        type: array
                        items:
                          type: object
                          required: [expr]
                          properties:
                            alert: *text
                            expr: *text
                            for: *text
                            labels: {type: object, additionalProperties: *text}
                            annotations: {type: object, additionalProperties: *text}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: scaledobjects.keda.sh}
spec:
  group: keda.sh
  scope: Namespaced
  names: {kind: ScaledObject, plural: scaledobjects}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [scaleTargetRef, triggers]
              properties:
                scaleTargetRef: &reference {type: object, required: [name], properties: {name: &text {type: string}}}
                minReplicaCount: &number {type: integer}
                maxReplicaCount: *number
                advanced:
                  type: object
                  properties:
                    horizontalPodAutoscalerConfig:
                      type: object
                      properties:
                        name: *text
                        behavior:
                          type: object
                          properties:
                            scaleDown:
                              type: object
                              properties:
                                stabilizationWindowSeconds: *number
                                policies:
                                  type: array
                                  items: {type: object, properties: {type: *text, value: *number, periodSeconds: *number}}
                triggers:
                  type: array
                  items:
                    type: object
                    required: [type, metadata]
                    properties:
                      type: *text
                      metricType: {type: string, enum: [AverageValue, Value, Utilization]}
                      metadata: {type: object, additionalProperties: *text}
                      authenticationRef: *reference
