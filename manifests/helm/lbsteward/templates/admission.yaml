{{- if (.Values.admission).enabled }}
{{ .Files.Get "files/admission.yaml" }}
{{- end }}
