// repgraph's C API. cbindgen writes this file: `scripts/c-check header --write`. docs/c.md is the manual.
//
// Errors    Every function gives a RepgraphStatus, and repgraph_error says why one failed. No panic gets out.
// Objects   They are the caller's until repgraph_free, in any order. A handle that was freed is an error, not a crash.
// Threads   Any thread may call any function. Calls that name the same object wait for each other. The library never
//           calls back.
// Pointers  Those that are passed in stay the caller's, and are not used after the call. They need not be aligned, and
//           may be null only where that is said or the count is zero. Text is UTF-8, and ends with a zero.
//           Those that are given out stay the library's. Each says how long it lasts, and none outlasts its object.
// Arrays    A stride is the bytes from one element to the next. Zero means that they are packed.
// Structs   One that begins with struct_size may grow. Clear it, and set that to its sizeof: REPGRAPH_INIT does both.
// Numbers   An actor is its id, on both sides. Zero is no actor and no connection. Time is nanoseconds from any start.

#ifndef REPGRAPH_H
#define REPGRAPH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define REPGRAPH_INIT(value) (memset(&(value), 0, sizeof(value)), (value).struct_size = sizeof(value))

// The last two arguments of repgraph_layout_add.
#define REPGRAPH_PLACE(type, field) offsetof(type, field), sizeof(((type *)0)->field)

// What every function returns. Below zero it has failed, and `repgraph_error` says why.
enum RepgraphStatus
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // It is done.
  REPGRAPH_STATUS_OK = 0,
  // There is nothing more to poll.
  REPGRAPH_STATUS_EMPTY = 1,
  // A pointer is null.
  REPGRAPH_STATUS_NULL = -1,
  // A handle was freed, or an actor or a connection is gone.
  REPGRAPH_STATUS_STALE = -2,
  // A handle, an actor, a field or a value is of another type.
  REPGRAPH_STATUS_WRONG_TYPE = -3,
  // A buffer, a stride or a `struct_size` is too small.
  REPGRAPH_STATUS_SHORT_BUFFER = -4,
  // An argument makes no sense, or a value is out of its range.
  REPGRAPH_STATUS_INVALID = -5,
  // A limit was reached.
  REPGRAPH_STATUS_LIMIT = -6,
  // A socket, a certificate or a file failed.
  REPGRAPH_STATUS_IO = -7,
  // A bug in the library. The object that it happened in can only be freed.
  REPGRAPH_STATUS_PANIC = -8,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RepgraphStatus RepgraphStatus;
#else
typedef int32_t RepgraphStatus;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a field is, or is an array of. It is checked against the schema, as the field's size is.
enum RepgraphFieldType
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Also whether an optional component is there.
  REPGRAPH_FIELD_TYPE_BOOL = 1,
  REPGRAPH_FIELD_TYPE_U8,
  REPGRAPH_FIELD_TYPE_U16,
  // Also an enum whose variants hold nothing.
  REPGRAPH_FIELD_TYPE_U32,
  REPGRAPH_FIELD_TYPE_U64,
  REPGRAPH_FIELD_TYPE_I8,
  REPGRAPH_FIELD_TYPE_I16,
  REPGRAPH_FIELD_TYPE_I32,
  REPGRAPH_FIELD_TYPE_I64,
  // Also an angle, and a rotation as x, y, z and w.
  REPGRAPH_FIELD_TYPE_F32,
  REPGRAPH_FIELD_TYPE_F64,
  // An actor's id, or zero.
  REPGRAPH_FIELD_TYPE_ACTOR,
  // A string, as a `RepgraphSlice`.
  REPGRAPH_FIELD_TYPE_STRING,
  // Bytes, a list or a map, as a `RepgraphSlice`.
  REPGRAPH_FIELD_TYPE_SLICE,
  // A struct, an option, or an enum whose variants hold something.
  REPGRAPH_FIELD_TYPE_STRUCT,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RepgraphFieldType RepgraphFieldType;
#else
typedef uint32_t RepgraphFieldType;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What has happened on a client. Ignore a kind that you do not know.
enum RepgraphClientEventKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // The server accepted the login.
  REPGRAPH_CLIENT_EVENT_KIND_CONNECTED = 1,
  // The connection ended. `reason` is a `RepgraphDisconnectReason`, and `data` says it in words.
  REPGRAPH_CLIENT_EVENT_KIND_DISCONNECTED,
  // An actor came.
  REPGRAPH_CLIENT_EVENT_KIND_SPAWNED,
  // The match has started, and this actor is in it.
  REPGRAPH_CLIENT_EVENT_KIND_BEGIN_PLAY,
  // The properties in `changed` did.
  REPGRAPH_CLIENT_EVENT_KIND_CHANGED,
  // Its owner changed, or whether this client possesses it.
  REPGRAPH_CLIENT_EVENT_KIND_OWNER_CHANGED,
  // What it is attached to changed.
  REPGRAPH_CLIENT_EVENT_KIND_PARENT_CHANGED,
  // The actor `other`, which it refers to, came.
  REPGRAPH_CLIENT_EVENT_KIND_RESOLVED,
  // The actor `other`, which it refers to, left.
  REPGRAPH_CLIENT_EVENT_KIND_UNRESOLVED,
  // A call on an actor. `data` is the struct of `call`.
  REPGRAPH_CLIENT_EVENT_KIND_CALL,
  // An actor left, for a `RepgraphRemoveReason`. It can be read until the next poll.
  REPGRAPH_CLIENT_EVENT_KIND_REMOVED,
  // A message. `data` is the struct of `call`.
  REPGRAPH_CLIENT_EVENT_KIND_MESSAGE,
  // The match has started.
  REPGRAPH_CLIENT_EVENT_KIND_MATCH_STARTED,
  // The server reset its world, and every actor was removed.
  REPGRAPH_CLIENT_EVENT_KIND_WORLD_RESET,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RepgraphClientEventKind RepgraphClientEventKind;
#else
typedef uint32_t RepgraphClientEventKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What has happened on a connection. Ignore a kind that you do not know.
enum RepgraphServerEventKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // A client asks to join, with the login in `data`. Accept it or refuse it.
  REPGRAPH_SERVER_EVENT_KIND_LOGIN = 1,
  // It called on `actor`, which it owns. `data` is the struct of `call`.
  REPGRAPH_SERVER_EVENT_KIND_CALL,
  // It sent a message. `data` is the struct of `call`.
  REPGRAPH_SERVER_EVENT_KIND_MESSAGE,
  // It loaded `level`.
  REPGRAPH_SERVER_EVENT_KIND_LEVEL_LOADED,
  // It unloaded `level`.
  REPGRAPH_SERVER_EVENT_KIND_LEVEL_UNLOADED,
  // The connection ended. `reason` is a `RepgraphDisconnectReason`, `data` says it in words, and `owned` lives on.
  REPGRAPH_SERVER_EVENT_KIND_DISCONNECTED,
  // Its last datagram was made, so the game's own transport can forget it once that is sent.
  REPGRAPH_SERVER_EVENT_KIND_RELEASED,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RepgraphServerEventKind RepgraphServerEventKind;
#else
typedef uint32_t RepgraphServerEventKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Why an actor left a client.
enum RepgraphRemoveReason
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // It lives on, out of this client's sight.
  REPGRAPH_REMOVE_REASON_NOT_RELEVANT = 1,
  // It was despawned.
  REPGRAPH_REMOVE_REASON_DESTROYED,
  // Its level is not loaded here.
  REPGRAPH_REMOVE_REASON_LEVEL_UNLOADED,
  // The server let go of it, and the client may keep it as its own.
  REPGRAPH_REMOVE_REASON_TORN_OFF,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RepgraphRemoveReason RepgraphRemoveReason;
#else
typedef uint32_t RepgraphRemoveReason;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Why a connection ended.
enum RepgraphDisconnectReason
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // The other side fell silent.
  REPGRAPH_DISCONNECT_REASON_TIMED_OUT = 1,
  // The server's game refused the login.
  REPGRAPH_DISCONNECT_REASON_REFUSED,
  // The server's game ended it.
  REPGRAPH_DISCONNECT_REASON_BY_SERVER,
  // The client's game ended it.
  REPGRAPH_DISCONNECT_REASON_BY_CLIENT,
  // The two differ in version, schema or map.
  REPGRAPH_DISCONNECT_REASON_MISMATCH,
  // A limit was passed.
  REPGRAPH_DISCONNECT_REASON_LIMIT,
  // One side broke the protocol.
  REPGRAPH_DISCONNECT_REASON_PROTOCOL,
  // The transport lost it, or could not make it.
  REPGRAPH_DISCONNECT_REASON_TRANSPORT,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RepgraphDisconnectReason RepgraphDisconnectReason;
#else
typedef uint32_t RepgraphDisconnectReason;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Whether an actor sleeps. One that does costs nothing until it is written to.
enum RepgraphDormancy
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // It does not.
  REPGRAPH_DORMANCY_AWAKE = 1,
  // It sleeps on every connection.
  REPGRAPH_DORMANCY_ALL,
  // It sleeps where `repgraph_server_set_dormant_for` says.
  REPGRAPH_DORMANCY_PARTIAL,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RepgraphDormancy RepgraphDormancy;
#else
typedef uint32_t RepgraphDormancy;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A schema, a builder, a layout, a server or a client. Zero is never one.
typedef uint64_t RepgraphHandle;

// A string in UTF-8, bytes, a list, or a map as a list of `{key, value}`. A zero follows a string that the library gives.
typedef struct {
  // It may be null if `length` is zero.
  const void *data;
  // In bytes for a string, and else in elements.
  size_t length;
} RepgraphSlice;

// A client's settings. Zero or null is each one's default.
typedef struct {
  // `sizeof(RepgraphClientConfig)`
  uint32_t struct_size;
  // How long a silent server is waited for: over 500, and 10,000 by default.
  uint32_t timeout_ms;
  // Tells this attempt from earlier ones. Random by default.
  uint64_t nonce;
  // What the server's game accepts or refuses it by.
  RepgraphSlice login;
  // The most times a second that it sends. By default, on every frame that has something.
  float send_rate;
  // `HOST:PORT`, to connect over QUIC. With null, the game moves the datagrams itself.
  const char *server;
  // The one certificate to accept, as 64 hexadecimal digits. By default, any that the system trusts.
  const char *fingerprint;
  // Or a PEM file of the authorities to trust.
  const char *authorities_file;
} RepgraphClientConfig;

// Where a client stands.
typedef struct {
  // `sizeof(RepgraphClientInfo)`
  uint32_t struct_size;
  // It was accepted, and has not ended.
  bool is_connected;
  // It has ended.
  bool has_ended;
  // It has ended, and has nothing more to send.
  bool is_finished;
  // It has every actor that is relevant to it.
  bool is_caught_up;
  // The newest tick that it has heard of.
  uint64_t server_tick;
  // The tick that an input is due for, or zero.
  uint64_t next_input_tick;
  // The tick, with its fraction, that samples are taken at.
  double view_tick;
  // The round trip.
  double rtt_ms;
} RepgraphClientInfo;

// What a client knows of an actor, besides its properties.
typedef struct {
  // `sizeof(RepgraphActorInfo)`
  uint32_t struct_size;
  // The number of its class.
  uint32_t class_index;
  // The actor that owns it, or zero.
  uint64_t owner;
  // The actor that it is attached to or depends on, or zero.
  uint64_t parent;
  // This client owns it, and so may call on it.
  bool is_owned;
  // It is this client's pawn.
  bool is_possessed;
  // It sleeps.
  bool is_dormant;
} RepgraphActorInfo;

// One event. The fields that its kind does not use are zero.
typedef struct {
  // `sizeof(RepgraphClientEvent)`
  uint32_t struct_size;
  // A `RepgraphClientEventKind`.
  uint32_t kind;
  // The actor that it is about.
  uint64_t actor;
  // What `repgraph_client_set_user_data` gave that actor.
  uint64_t user_data;
  // The server's tick.
  uint64_t tick;
  // A bit for each property that changed: see `repgraph_schema_find_mask`.
  uint64_t changed;
  // Another actor.
  uint64_t other;
  // The number of the actor's class.
  uint32_t class_index;
  // The number of the call or the message.
  uint32_t call;
  // Why an actor or the connection ended.
  uint32_t reason;
  // Bytes that are the library's, and last until the next poll.
  RepgraphSlice data;
} RepgraphClientEvent;

// A class. Zero is each setting's default.
typedef struct {
  // `sizeof(RepgraphClassDeclaration)`
  uint32_t struct_size;
  // Its name.
  const char *name;
  // How far away it is relevant. 150 by default.
  float cull_distance;
  // Its share of a tight budget. 1 by default.
  float priority;
  // The most updates a second. Every tick by default.
  float frequency;
  // It is relevant to everyone.
  bool is_always_relevant;
  // It is relevant only to its owner.
  bool is_owner_only;
  // It sleeps from the start.
  bool is_dormant;
  // It is left out of saves.
  bool is_transient;
} RepgraphClassDeclaration;

// A call, a message or the input.
typedef struct {
  // `sizeof(RepgraphCallDeclaration)`
  uint32_t struct_size;
  // Its name.
  const char *name;
  // "server", "client", "multicast", "message" or "input".
  const char *kind;
  // It may be lost. An input always may.
  bool is_unreliable;
} RepgraphCallDeclaration;

// A property of a class, or a field of a call. Zero or null is each setting's default.
typedef struct {
  // `sizeof(RepgraphPropertyDeclaration)`
  uint32_t struct_size;
  // Its name.
  const char *name;
  // A `RepgraphFieldType`. `SLICE` is bytes here, and a `STRUCT` can be declared only in a manifest.
  uint32_t field_type;
  // Makes it an array of so many.
  uint32_t count;
  // The most bytes in a string or in bytes. 4,096 by default.
  uint32_t max_len;
  // Makes a float an angle of so many bits, or four floats a rotation.
  uint32_t bits;
  // The step that a float is rounded to.
  double precision;
  // With `max`, the range of a number.
  double min;
  // With `min`, the range of a number.
  double max;
  // Who sees a property, such as "owner_only". Everyone by default.
  const char *condition;
  // It is where the actor is: two or three floats.
  bool is_position;
} RepgraphPropertyDeclaration;

// A server's settings. Zero or null is each one's default.
typedef struct {
  // `sizeof(RepgraphServerConfig)`
  uint32_t struct_size;
  // Bytes a second to each connection. 64,000 by default, and `UINT32_MAX` is no limit.
  uint32_t budget;
  // How many threads serve connections. By default one for each core, which all servers share.
  uint32_t threads;
  // The most connections at once. By default 65,536, or 10,000 over QUIC.
  uint32_t max_connections;
  // How long a silent client is waited for: over 500, and 10,000 by default.
  uint32_t timeout_ms;
  // Y points up, and not Z.
  bool is_y_up;
  // `IP:PORT`, to serve QUIC. With null, the game moves the datagrams itself.
  const char *listen;
  // The PEM file of its certificate chain. By default it makes a certificate, which clients pin by its fingerprint.
  const char *certificate_file;
  // The PEM file of that certificate's key.
  const char *key_file;
  // `IP:PORT` of the health check, over TCP.
  const char *health;
  // The origins of the pages that may connect from a browser.
  const char *const *origins;
  // How many there are.
  size_t origin_count;
} RepgraphServerConfig;

// Where a server stands.
typedef struct {
  // `sizeof(RepgraphServerInfo)`
  uint32_t struct_size;
  // The tick that a write made now goes out in.
  uint64_t tick;
  // How many actors are alive.
  uint64_t actors;
  // The `IP:PORT` that it listens on, or empty without QUIC. It lasts as long as the server.
  const char *address;
  // What a client pins it by, likewise.
  const char *fingerprint;
} RepgraphServerInfo;

// Whose an input is, and for when.
typedef struct {
  // `sizeof(RepgraphInputInfo)`
  uint32_t struct_size;
  // The player.
  uint64_t connection;
  // The tick that it is for.
  uint64_t tick;
  // Zero for the player's own input. Otherwise that is late, and this repeats the one from so many ticks before.
  uint64_t age;
  // The tick that the player says it was looking at.
  double view_tick;
} RepgraphInputInfo;

// One event. The fields that its kind does not use are zero, and its slices last until the next poll.
typedef struct {
  // `sizeof(RepgraphServerEvent)`
  uint32_t struct_size;
  // A `RepgraphServerEventKind`.
  uint32_t kind;
  // Whose it is.
  uint64_t connection;
  // The actor that was called.
  uint64_t actor;
  // The latest tick that the client had.
  uint64_t tick;
  // The number of the call or the message.
  uint32_t call;
  // The streaming level.
  uint32_t level;
  // Why the connection ended.
  uint32_t reason;
  // Bytes.
  RepgraphSlice data;
  // The `uint64_t` ids of the actors that it owned.
  RepgraphSlice owned;
} RepgraphServerEvent;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes a client, which starts to connect. `config` may be null.
RepgraphStatus repgraph_client_new(RepgraphHandle schema, const RepgraphClientConfig *config, RepgraphHandle *client);

// Begins a frame: takes in what has come over QUIC, and moves the clocks of samples and inputs on.
//
// A client on the game's own transport is given its datagrams before this. One on QUIC keeps its own time.
RepgraphStatus repgraph_client_receive(RepgraphHandle client, uint64_t now_ns);

// Ends a frame over QUIC: sends acks, calls and inputs, and runs the timers.
RepgraphStatus repgraph_client_transmit(RepgraphHandle client);

// The game's own transport: gives the client a datagram. One that is damaged or stray is dropped, and is no failure.
RepgraphStatus repgraph_client_handle_datagram(RepgraphHandle client, const void *data, size_t length, uint64_t now_ns);

// The game's own transport: the next datagram to send, which lasts until the next call on this client. Poll until
// there is none on every frame, once the transport is connected: it also runs the timers.
RepgraphStatus repgraph_client_poll_datagram(RepgraphHandle client, uint64_t now_ns, RepgraphSlice *datagram);

// The game's own transport: sets the most bytes in a datagram, which is 1,200 at first.
RepgraphStatus repgraph_client_set_datagram_size(RepgraphHandle client, size_t size);

// The game's own transport: ends a connection that it has lost.
RepgraphStatus repgraph_client_abort(RepgraphHandle client, const char *reason);

// Leaves. Run frames until it `is_finished`, so that the server gets its last calls and the reason.
RepgraphStatus repgraph_client_disconnect(RepgraphHandle client, const char *reason);

// Reports a streaming level as loaded or not. The client gets only the actors of those that are.
RepgraphStatus repgraph_client_set_level_loaded(RepgraphHandle client, uint32_t level, bool is_loaded);

// Says where the client stands.
RepgraphStatus repgraph_client_info(RepgraphHandle client, RepgraphClientInfo *info);

// Lists the actors of a class that it holds, or with -1 all of them. `count` gets how many there are, even if
// `capacity` is too small.
RepgraphStatus repgraph_client_actors(RepgraphHandle client,
                                      int32_t class_index,
                                      uint64_t *actors,
                                      size_t capacity,
                                      size_t *count);

// Reads the newest state of each actor into its struct. What slices point to lasts until this client's next read.
RepgraphStatus repgraph_client_read(RepgraphHandle client,
                                    RepgraphHandle layout,
                                    const uint64_t *actors,
                                    size_t actor_stride,
                                    void *structs,
                                    size_t stride,
                                    size_t count);

// As `repgraph_client_read`, but smoothed for drawing: between two states, a little in the past.
RepgraphStatus repgraph_client_sample(RepgraphHandle client,
                                      RepgraphHandle layout,
                                      const uint64_t *actors,
                                      size_t actor_stride,
                                      void *structs,
                                      size_t stride,
                                      size_t count);

// While the last event is a change, reads its actor with the changed properties as they were before.
RepgraphStatus repgraph_client_read_old(RepgraphHandle client, RepgraphHandle layout, void *one_struct);

// Where to draw each actor, of any class, as three doubles: its sampled position plus those of what carries it. They
// are NaN for one that has no position, or that the client does not hold.
RepgraphStatus repgraph_client_sample_positions(RepgraphHandle client,
                                                const uint64_t *actors,
                                                size_t actor_stride,
                                                double *positions,
                                                size_t stride,
                                                size_t count);

// Says whose an actor is, and what carries it.
RepgraphStatus repgraph_client_actor_info(RepgraphHandle client, uint64_t actor, RepgraphActorInfo *info);

// Keeps a number of the game's own on an actor, such as its entity. It comes back in each event about that actor.
RepgraphStatus repgraph_client_set_user_data(RepgraphHandle client, uint64_t actor, uint64_t user_data);

// Makes a server call on an actor that this client owns. `value` is the call's struct, of `size` bytes.
RepgraphStatus repgraph_client_call(RepgraphHandle client,
                                    uint64_t actor,
                                    uint32_t call,
                                    const void *value,
                                    size_t size);

// Sends a message.
RepgraphStatus repgraph_client_send(RepgraphHandle client, uint32_t call, const void *value, size_t size);

// Sends the input for `next_input_tick`. On each frame, send one for as long as that is not zero.
//
// `value` is rounded in place to what the server will get, to predict with. That counts as a read.
RepgraphStatus repgraph_client_send_input(RepgraphHandle client, void *value, size_t size);

// The next event. Poll until there is none. Until the next poll, its actor can be read even if that has left.
RepgraphStatus repgraph_client_poll_event(RepgraphHandle client, RepgraphClientEvent *event);

// Starts to declare a schema. Nested types and components need a manifest instead.
RepgraphStatus repgraph_builder_new(RepgraphHandle *builder);

// Adds a class. The properties that follow are its own.
RepgraphStatus repgraph_builder_add_class(RepgraphHandle builder, const RepgraphClassDeclaration *declaration);

// Adds a call. The properties that follow are the fields of its struct.
RepgraphStatus repgraph_builder_add_call(RepgraphHandle builder, const RepgraphCallDeclaration *declaration);

// Adds a property to the class or the call that was added last.
RepgraphStatus repgraph_builder_add_property(RepgraphHandle builder, const RepgraphPropertyDeclaration *declaration);

// Checks all that was declared, and makes the schema. The builder is still the caller's to free.
RepgraphStatus repgraph_builder_build(RepgraphHandle builder, RepgraphHandle *schema);

// Frees an object of any kind. What was made from it lives on. Over QUIC, the other side is told.
RepgraphStatus repgraph_free(RepgraphHandle handle);

// Starts a layout of a class in a struct of `struct_size` bytes. It may have any of the properties, in any order.
RepgraphStatus repgraph_layout_new(RepgraphHandle schema,
                                   const char *class_name,
                                   size_t struct_size,
                                   RepgraphHandle *layout);

// Adds a property, or by its name the flag of an optional component. `field_type` is a `RepgraphFieldType`.
//
// The properties of a component that is absent read as zeros, and in a layout with flags they are not written.
RepgraphStatus repgraph_layout_add(RepgraphHandle layout,
                                   const char *name,
                                   uint32_t field_type,
                                   size_t offset,
                                   size_t size);

// Reads a schema from the JSON of its manifest.
RepgraphStatus repgraph_schema_from_manifest(const char *json, RepgraphHandle *schema);

// Makes a second handle to a schema, which is freed on its own.
RepgraphStatus repgraph_schema_clone(RepgraphHandle schema, RepgraphHandle *clone);

// Writes its manifest, and a zero. `size` gets the bytes that this takes, even if `capacity` is too small.
RepgraphStatus repgraph_schema_manifest(RepgraphHandle schema, char *buffer, size_t capacity, size_t *size);

// The number of a class. They count from zero, in the schema's order.
RepgraphStatus repgraph_schema_find_class(RepgraphHandle schema, const char *name, uint32_t *index);

// The number of a call or a message. They count from zero, in the schema's order.
RepgraphStatus repgraph_schema_find_call(RepgraphHandle schema, const char *name, uint32_t *index);

// The mask of a property or an optional component, to test a client event's `changed` with.
RepgraphStatus repgraph_schema_find_mask(RepgraphHandle schema,
                                         const char *class_name,
                                         const char *name,
                                         uint64_t *mask);

// Makes a server. `config` may be null.
RepgraphStatus repgraph_server_new(RepgraphHandle schema, const RepgraphServerConfig *config, RepgraphHandle *server);

// Begins a frame over QUIC: takes in what has come.
RepgraphStatus repgraph_server_receive(RepgraphHandle server);

// Ends a frame: works out what each client is sent. A server on QUIC sends that, and keeps its own time.
RepgraphStatus repgraph_server_tick(RepgraphHandle server, uint64_t now_ns);

// Starts the match. Until then, no client gets `MATCH_STARTED` or `BEGIN_PLAY`.
RepgraphStatus repgraph_server_begin_play(RepgraphHandle server);

// Says where the server stands.
RepgraphStatus repgraph_server_info(RepgraphHandle server, RepgraphServerInfo *info);

// Spawns an actor from each struct, and writes its id. If one fails, none is left.
//
// What the layout lacks is zero, or as near to that as its range allows.
RepgraphStatus repgraph_server_spawn(RepgraphHandle server,
                                     RepgraphHandle layout,
                                     uint64_t *actors,
                                     size_t actor_stride,
                                     const void *structs,
                                     size_t stride,
                                     size_t count);

// Writes each struct to its actor. Only what differs is sent.
//
// It goes a property at a time, so a value that is out of its range leaves those before it written, for all the actors.
RepgraphStatus repgraph_server_write(RepgraphHandle server,
                                     RepgraphHandle layout,
                                     const uint64_t *actors,
                                     size_t actor_stride,
                                     const void *structs,
                                     size_t stride,
                                     size_t count);

// Reads each actor into its struct, as clients get it. What slices point to lasts until this server's next read.
RepgraphStatus repgraph_server_read(RepgraphHandle server,
                                    RepgraphHandle layout,
                                    const uint64_t *actors,
                                    size_t actor_stride,
                                    void *structs,
                                    size_t stride,
                                    size_t count);

// Destroys actors of any classes. If one is not alive, none is destroyed.
RepgraphStatus repgraph_server_despawn(RepgraphHandle server,
                                       const uint64_t *actors,
                                       size_t actor_stride,
                                       size_t count);

// Ends an actor, and leaves it with its last state to each client that holds it.
RepgraphStatus repgraph_server_tear_off(RepgraphHandle server, uint64_t actor);

// Lists the actors of a class, or with -1 all of them. `count` gets how many there are, even if `capacity` is too small.
RepgraphStatus repgraph_server_actors(RepgraphHandle server,
                                      int32_t class_index,
                                      uint64_t *actors,
                                      size_t capacity,
                                      size_t *count);

// Makes a client call or a multicast on an actor. `value` is the call's struct, of `size` bytes.
RepgraphStatus repgraph_server_call(RepgraphHandle server,
                                    uint64_t actor,
                                    uint32_t call,
                                    const void *value,
                                    size_t size);

// Sends a message to one client.
RepgraphStatus repgraph_server_send(RepgraphHandle server,
                                    uint64_t connection,
                                    uint32_t call,
                                    const void *value,
                                    size_t size);

// Sends a message to every client.
RepgraphStatus repgraph_server_broadcast(RepgraphHandle server, uint32_t call, const void *value, size_t size);

// The next player's input for the coming tick, into the input's struct. Poll until there is none, before each tick.
// It counts as a read.
RepgraphStatus repgraph_server_poll_input(RepgraphHandle server, RepgraphInputInfo *info, void *value, size_t size);

// Lets in a client that asked to log in.
RepgraphStatus repgraph_server_accept(RepgraphHandle server, uint64_t connection);

// Turns a client away, and tells it why.
RepgraphStatus repgraph_server_refuse(RepgraphHandle server, uint64_t connection, const char *reason);

// Ends a connection after its reliable calls, and tells it why.
RepgraphStatus repgraph_server_disconnect(RepgraphHandle server, uint64_t connection, const char *reason);

// Sets a connection's bytes a second. `UINT32_MAX` is no limit.
RepgraphStatus repgraph_server_set_budget(RepgraphHandle server, uint64_t connection, uint32_t budget);

// The game's own transport: opens a connection for a new peer. `datagram_size` is 1,200 if it is zero.
RepgraphStatus repgraph_server_connect(RepgraphHandle server,
                                       size_t datagram_size,
                                       uint64_t now_ns,
                                       uint64_t *connection);

// The game's own transport: gives the server a datagram. One that is damaged or stray is dropped, and is no failure.
RepgraphStatus repgraph_server_handle_datagram(RepgraphHandle server,
                                               uint64_t connection,
                                               const void *data,
                                               size_t length,
                                               uint64_t now_ns);

// The game's own transport: the next datagram to send, which lasts until the next call on this server. Poll until
// there is none after each tick.
RepgraphStatus repgraph_server_poll_datagram(RepgraphHandle server, uint64_t *connection, RepgraphSlice *datagram);

// The game's own transport: ends a connection that it has lost.
RepgraphStatus repgraph_server_abort(RepgraphHandle server, uint64_t connection, const char *reason);

// The next event. Poll until there is none, on every frame.
RepgraphStatus repgraph_server_poll_event(RepgraphHandle server, RepgraphServerEvent *event);

// Gives an actor to a connection, or with zero to nobody.
RepgraphStatus repgraph_server_set_owner(RepgraphHandle server, uint64_t actor, uint64_t connection);

// Makes an actor a connection's pawn. It owns it, and its viewer follows it unless that is moved.
RepgraphStatus repgraph_server_possess(RepgraphHandle server, uint64_t connection, uint64_t actor);

// Attaches an actor to a parent, or with zero to none. It is relevant where that is, and its position is an offset.
RepgraphStatus repgraph_server_attach(RepgraphHandle server, uint64_t actor, uint64_t parent);

// Moves each connection's viewer. Positions and directions are three floats each, and `directions` may be null.
RepgraphStatus repgraph_server_move_viewers(RepgraphHandle server,
                                            const uint64_t *connections,
                                            size_t connection_stride,
                                            const float *positions,
                                            size_t position_stride,
                                            const float *directions,
                                            size_t direction_stride,
                                            size_t count);

// Tells clients not to smooth this tick's move of an actor.
RepgraphStatus repgraph_server_mark_teleport(RepgraphHandle server, uint64_t actor);

// Sets how far away an actor is relevant.
RepgraphStatus repgraph_server_set_cull_distance(RepgraphHandle server, uint64_t actor, float distance);

// Sets whether an actor is relevant to everyone.
RepgraphStatus repgraph_server_set_always_relevant(RepgraphHandle server, uint64_t actor, bool is_always);

// Hides an actor from those who would see it only by distance.
RepgraphStatus repgraph_server_set_hidden(RepgraphHandle server, uint64_t actor, bool is_hidden);

// Moves an actor to another space, such as a dungeon. The viewer that follows it goes along.
RepgraphStatus repgraph_server_set_space(RepgraphHandle server, uint64_t actor, uint32_t space);

// Puts an actor in a streaming level, or with -1 in none.
RepgraphStatus repgraph_server_set_level(RepgraphHandle server, uint64_t actor, int64_t level);

// Puts an actor in a group or takes it out. It is relevant to the group's subscribers at any distance.
RepgraphStatus repgraph_server_set_in_group(RepgraphHandle server, uint64_t actor, uint64_t group, bool is_in);

// Sets whose subscribers see an actor's properties whose condition is "group". Unless `is_set`, nobody does.
RepgraphStatus repgraph_server_set_property_group(RepgraphHandle server, uint64_t actor, uint64_t group, bool is_set);

// Sets whether a connection subscribes to a group.
RepgraphStatus repgraph_server_set_subscribed(RepgraphHandle server,
                                              uint64_t connection,
                                              uint64_t group,
                                              bool is_subscribed);

// Sets whether one actor is relevant to one connection at any distance.
RepgraphStatus repgraph_server_set_listed(RepgraphHandle server, uint64_t connection, uint64_t actor, bool is_listed);

// Keeps one actor from one connection, whatever makes it relevant: for fog of war or line of sight.
RepgraphStatus repgraph_server_set_concealed(RepgraphHandle server,
                                             uint64_t connection,
                                             uint64_t actor,
                                             bool is_concealed);

// Sets an actor's share of a tight budget.
RepgraphStatus repgraph_server_set_priority(RepgraphHandle server, uint64_t actor, float priority);

// Sets an actor's most updates a second. Zero is every tick.
RepgraphStatus repgraph_server_set_frequency(RepgraphHandle server, uint64_t actor, float hertz);

// Sets whether an actor sleeps. `dormancy` is a `RepgraphDormancy`.
RepgraphStatus repgraph_server_set_dormancy(RepgraphHandle server, uint64_t actor, uint32_t dormancy);

// Sets whether an actor whose dormancy is partial sleeps on one connection.
RepgraphStatus repgraph_server_set_dormant_for(RepgraphHandle server,
                                               uint64_t connection,
                                               uint64_t actor,
                                               bool is_dormant);

// Sends what was written to a sleeping actor whose class has `manual_flush`.
RepgraphStatus repgraph_server_flush(RepgraphHandle server, uint64_t actor);

// Saves the world, and waits for the disk. A write that is cut off leaves the file as it was.
RepgraphStatus repgraph_server_save(RepgraphHandle server, const char *path);

// Replaces the world with a save, in which actors keep their ids. Unless it is null, `lost` gets how many were left out
// because the schema no longer has their class.
RepgraphStatus repgraph_server_restore(RepgraphHandle server, const char *path, size_t *lost);

// Why this thread's last failed call failed. The text is the library's, and lasts until the thread's next failure.
const char *repgraph_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* REPGRAPH_H */
