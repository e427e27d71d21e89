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
    # Istio's ambient mode brings all traffic to 15008.
    - ports: [{port: 7070}, {port: 7071}, {port: 15008}]
      from:
        - podSelector:
            matchLabels:
              {{- include "broker.selector" . | nindent 14 }}
        {{- toYaml .Values.networkPolicy.from | nindent 8 }}
    # In that mode the kubelet's probes come from these addresses.
    - ports: [{port: 7071}]
      from:
        - ipBlock: {cidr: 169.254.7.127/32}
        - ipBlock: {cidr: "fd16:9254:7127:1337:ffff:ffff:ffff:ffff/128"}
    {{- if .Values.ingress.enabled }}
    # GKE's Ingress is no pod: its proxies and health checks come from Google's own ranges.
    - ports: [{port: 7070}, {port: 7071}]
      from:
        - ipBlock: {cidr: 35.191.0.0/16}
        - ipBlock: {cidr: 130.211.0.0/22}
    {{- end }}
    {{- with .Values.networkPolicy.extraIngress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  egress:
    - ports: [{port: 7070}, {port: 7071}, {port: 15008}]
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
