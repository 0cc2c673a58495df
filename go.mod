module rankwise

go 1.26.0

require (
	github.com/apache/arrow/go/v15 v15.0.2
	github.com/goccy/go-json v0.12.0
	github.com/klauspost/compress v1.21.0
	github.com/zeebo/xxh3 v1.2.1
	golang.org/x/sys v0.51.0
	golang.org/x/text v0.45.0
)

require (
	github.com/google/flatbuffers v23.5.26+incompatible // indirect
	github.com/pierrec/lz4/v4 v4.1.18 // indirect
	golang.org/x/exp v0.0.0-20231006140011-7918f672742d // indirect
	golang.org/x/mod v0.43.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/telemetry v0.0.0-20261116191925-e77a43154acb // indirect
	golang.org/x/tools v0.53.0 // indirect
	golang.org/x/xerrors v0.0.0-20220907171357-04be3eba64a2 // indirect
)
