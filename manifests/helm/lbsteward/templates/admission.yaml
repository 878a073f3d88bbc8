{{- if (.Values.admission).enabled }}
{{- range $path, $_ := .Files.Glob "files/admission/*.yaml" }}
---
{{ $.Files.Get $path }}
{{- end }}
{{- end }}
