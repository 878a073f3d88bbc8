// This program serves a simulated vCenter over TLS on a loopback port: `run USERNAME PASSWORD`.
//
// It prints its address and CA certificate as one line of JSON. It then reads commands from
// standard input and answers each one, until the input ends. A command is a JSON list of a name
// from admin.go and its arguments.
package main

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/vmware/govmomi/simulator"
	vapi "github.com/vmware/govmomi/vapi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// front is the server that the client under test talks to. It records each call, and can simulate
// an outage. The administrator's calls bypass it, so they are not recorded.
type front struct {
	sync.Mutex
	simulator http.Handler
	isDown    bool
	calls     []string
}

func main() {
	model := simulator.VPX()
	model.Machine, model.Pool = 12, 1
	check(model.Create())
	defer model.Remove()

	service := model.Service
	service.Listen = &url.URL{Host: "127.0.0.1:0", User: url.UserPassword(os.Args[1], os.Args[2])}
	service.ServeMux = http.NewServeMux()
	inner := service.NewServer()
	path, tagging := vapi.New(inner.URL, nil)
	service.ServeMux.Handle(path, tagging)

	front := &front{simulator: service.ServeMux, calls: []string{}}
	outer := httptest.NewUnstartedServer(front)
	authority, certificate := certificates()
	outer.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	outer.Config.ErrorLog = log.New(io.Discard, "", 0)
	outer.StartTLS()

	admin := newAdmin(inner.URL, front, tagging)
	input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	check(output.Encode(map[string]string{"server": outer.URL, "ca": authority}))
	for input.More() {
		var words []string
		check(input.Decode(&words))
		check(output.Encode(admin.do(words[0], words[1:])))
	}
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := callName(r)
	f.Lock()
	defer f.Unlock()
	f.calls = append(f.calls, name)
	if f.isDown {
		http.Error(w, "no healthy upstream", http.StatusServiceUnavailable)
		return
	}
	f.simulator.ServeHTTP(w, r)
}

// callName returns a SOAP call's method, or a REST call's verb and path.
func callName(r *http.Request) string {
	if r.URL.Path != "/sdk" {
		return r.Method + " " + r.URL.Path
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	method, err := simulator.UnmarshalBody(types.TypeFunc(), body)
	if err != nil {
		return "malformed"
	}
	return method.Name
}

// certificates returns a new CA certificate in PEM, and a server certificate signed by that CA.
func certificates() (string, tls.Certificate) {
	template := func(serial int64, name string) (*x509.Certificate, *ecdsa.PrivateKey) {
		return &x509.Certificate{
			SerialNumber:          big.NewInt(serial),
			Subject:               pkix.Name{CommonName: name},
			NotBefore:             time.Now().Add(-time.Hour),
			NotAfter:              time.Now().Add(24 * time.Hour),
			BasicConstraintsValid: true,
		}, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	}
	ca, caKey := template(1, "vcsim CA")
	ca.IsCA, ca.KeyUsage = true, x509.KeyUsageCertSign
	server, key := template(2, "vcsim")
	server.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	caDER := must(x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey))
	serverDER := must(x509.CreateCertificate(rand.Reader, server, ca, key.Public(), caKey))
	caPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: caDER})
	return string(caPEM), tls.Certificate{Certificate: [][]byte{serverDER}, PrivateKey: key}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
