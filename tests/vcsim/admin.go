// This file implements the commands with which a test acts as vCenter's administrator. They call
// the simulator's own API.

package main

import (
	"context"
	"net/http"
	"net/url"
	"reflect"

	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

var ctx = context.Background()

type admin struct {
	soap    *govmomi.Client
	tags    *tags.Manager
	front   *front
	tagging http.Handler
}

func newAdmin(address *url.URL, front *front, tagging http.Handler) *admin {
	soap := must(govmomi.NewClient(ctx, address, false))
	client := rest.NewClient(soap.Client)
	check(client.Login(ctx, address.User))
	return &admin{soap, tags.NewManager(client), front, tagging}
}

func (a *admin) do(command string, args []string) any {
	// Block client requests, because the simulator's objects must not change while they are read.
	a.front.Lock()
	defer a.front.Unlock()
	switch command {
	case "uuid": // VM
		return simulator.Map.Get(named(args[0])).(*simulator.VirtualMachine).Config.Uuid
	case "migrate": // VM HOST POOL
		host, pool := named(args[1]), named(args[2])
		spec := types.VirtualMachineRelocateSpec{Host: &host, Pool: &pool}
		finish(a.vm(args[0]).Relocate(ctx, spec, types.VirtualMachineMovePriorityDefaultPriority))
	case "destroy": // VM
		finish(a.vm(args[0]).PowerOff(ctx))
		finish(a.vm(args[0]).Destroy(ctx))
	case "host-group": // CLUSTER GROUP HOST
		a.addHostGroup(named(args[0]), args[1], named(args[2]))
	case "attach": // OBJECT CATEGORY TAG
		check(a.tags.AttachTag(ctx, a.tag(args[1], args[2]), named(args[0])))
	case "detach": // OBJECT CATEGORY TAG
		check(a.tags.DetachTag(ctx, a.tag(args[1], args[2]), named(args[0])))
	case "sessions":
		return map[string][]string{"soap": a.soapSessions(), "rest": a.restSessions()}
	case "expire-soap":
		check(a.soap.SessionManager.TerminateSession(ctx, a.soapSessions()))
	case "expire-rest":
		for _, id := range a.restSessions() {
			delete(a.restTable(), id)
		}
	case "down", "up":
		a.front.isDown = command == "down"
	case "calls":
		return a.front.calls
	default:
		panic("no such command: " + command)
	}
	return nil
}

func named(name string) types.ManagedObjectReference {
	for _, entity := range simulator.Map.All("") {
		if entity.Entity().Name == name {
			return entity.Reference()
		}
	}
	panic("nothing is named " + name)
}

func finish(task *object.Task, err error) {
	check(must(task, err).Wait(ctx))
}

func (a *admin) vm(name string) *object.VirtualMachine {
	return object.NewVirtualMachine(a.soap.Client, named(name))
}

func (a *admin) addHostGroup(cluster types.ManagedObjectReference, name string, hosts ...types.ManagedObjectReference) {
	spec := &types.ClusterConfigSpecEx{GroupSpec: []types.ClusterGroupSpec{{
		ArrayUpdateSpec: types.ArrayUpdateSpec{Operation: types.ArrayUpdateOperationAdd},
		Info:            &types.ClusterHostGroup{ClusterGroupInfo: types.ClusterGroupInfo{Name: name}, Host: hosts},
	}}}
	finish(object.NewClusterComputeResource(a.soap.Client, cluster).Reconfigure(ctx, spec, true))
}

// tag returns a tag's id, and makes the tag and its category if they are new.
func (a *admin) tag(category, name string) string {
	if _, err := a.tags.GetCategory(ctx, category); err != nil {
		must(a.tags.CreateCategory(ctx, &tags.Category{Name: category, Cardinality: "MULTIPLE"}))
	}
	categoryID := must(a.tags.GetCategory(ctx, category)).ID
	for _, tag := range must(a.tags.GetTags(ctx)) {
		if tag.CategoryID == categoryID && tag.Name == name {
			return tag.ID
		}
	}
	return must(a.tags.CreateTag(ctx, &tags.Tag{Name: name, CategoryID: categoryID}))
}

// soapSessions returns the keys of the open SOAP sessions. Like restSessions, it leaves out the
// administrator's own session.
func (a *admin) soapSessions() []string {
	var manager mo.SessionManager
	properties := []string{"sessionList", "currentSession"}
	check(a.soap.RetrieveOne(ctx, *a.soap.ServiceContent.SessionManager, properties, &manager))
	keys := []string{}
	for _, session := range manager.SessionList {
		if session.Key != manager.CurrentSession.Key {
			keys = append(keys, session.Key)
		}
	}
	return keys
}

func (a *admin) restSessions() []string {
	ids := []string{}
	for id := range a.restTable() {
		if id != a.tags.SessionID() {
			ids = append(ids, id)
		}
	}
	return ids
}

// restTable returns the simulator's table of REST sessions. It uses reflection, because the tagging
// API cannot list sessions and the simulator's type is not exported.
func (a *admin) restTable() map[string]*rest.Session {
	return reflect.ValueOf(a.tagging).Elem().FieldByName("Session").Interface().(map[string]*rest.Session)
}
