// Uses csi-mockdriver, from PATH, in a Go test. It needs only gRPC and the CSI bindings.
package detach_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startMock returns a client of a fresh mock, and a function that runs a subcommand on it.
func startMock(t *testing.T) (csi.ControllerClient, func(...string)) {
	serve := exec.Command("csi-mockdriver", "serve", "--endpoint=127.0.0.1:0")
	serve.Stderr = os.Stderr
	stdout, err := serve.StdoutPipe()
	must(t, err)
	must(t, serve.Start())
	t.Cleanup(func() { serve.Process.Signal(syscall.SIGTERM); serve.Wait() })

	var ready struct{ Endpoint, Control string }
	must(t, json.NewDecoder(stdout).Decode(&ready))
	plaintext := grpc.WithTransportCredentials(insecure.NewCredentials())
	conn, err := grpc.NewClient(ready.Endpoint, plaintext)
	must(t, err)
	t.Cleanup(func() { conn.Close() })

	return csi.NewControllerClient(conn), func(args ...string) {
		steer := exec.Command("csi-mockdriver", append(args, "--control", ready.Control)...)
		steer.Stderr = os.Stderr
		must(t, steer.Run())
	}
}

func TestUnpublishFailsOnce(t *testing.T) {
	controller, steer := startMock(t)
	steer("add-volume", "vol-1")
	steer("add-fault", "{rpc: ControllerUnpublishVolume, reply: NOT_FOUND, times: 1}")

	request := &csi.ControllerUnpublishVolumeRequest{VolumeId: "vol-1", NodeId: "node-1"}
	for _, want := range []codes.Code{codes.NotFound, codes.OK} {
		_, err := controller.ControllerUnpublishVolume(context.Background(), request)
		if status.Code(err) != want {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
}
