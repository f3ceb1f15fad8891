// Package api is generated from openapi.yaml: a type for each schema and a method
// for each operation. Programs reach it through the API field of client.Client.
package api

//go:generate go tool oapi-codegen -config codegen.yaml ../../openapi.yaml
