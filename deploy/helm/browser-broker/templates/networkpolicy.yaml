{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "broker.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "broker.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 7070}, {port: 7071}]
      from:
        - podSelector:
            matchLabels:
              {{- include "broker.selector" . | nindent 14 }}
        {{- toYaml .Values.networkPolicy.from | nindent 8 }}
  egress:
    - ports: [{port: 7070}, {port: 7071}]
      to:
        - podSelector:
            matchLabels:
              {{- include "broker.selector" . | nindent 14 }}
    # To any address, because a node's DNS cache is not a pod.
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- if .Values.networkPolicy.allowInternet }}
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except:
              - 10.0.0.0/8
              - 100.64.0.0/10
              - 168.63.129.16/32 # Azure's host agent
              - 169.254.0.0/16
              - 172.16.0.0/12
              - 192.168.0.0/16
        - ipBlock:
            cidr: 2000::/3
    {{- end }}
    {{- with .Values.networkPolicy.extraEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
