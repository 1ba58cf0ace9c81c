// The server. Each method is the C function of the same name, which repgraph.h describes.

using System;
using System.Linq;

namespace Repgraph
{
    public sealed class ServerConfig
    {
        /// <summary>IP:PORT, to serve QUIC. With null, the game moves the datagrams itself.</summary>
        public string Listen { get; set; }
        public string CertificateFile { get; set; }
        public string KeyFile { get; set; }
        public string Health { get; set; }
        public string[] Origins { get; set; } = Array.Empty<string>();
        public uint Budget { get; set; }
        public uint Threads { get; set; }
        public uint MaxConnections { get; set; }
        public uint TimeoutMs { get; set; }
        public bool IsYUp { get; set; }
    }

    public enum ServerEventKind : uint { Login = 1, Call, Message, LevelLoaded, LevelUnloaded, Disconnected, Released }

    public enum Dormancy : uint { Awake = 1, All, Partial }

#pragma warning disable 169, 414, 649 // The library reads and fills these structs.
    public struct ServerEvent
    {
        internal uint StructSize;
        public readonly ServerEventKind Kind;
        public readonly ulong Connection, Actor, Tick;
        internal readonly uint Call;
        public readonly uint Level;
        public readonly DisconnectReason DisconnectReason;
        /// <summary>The login, or why the connection ended.</summary>
        public readonly Text Data;
        public readonly Slice<ulong> Owned;
    }

    public struct InputInfo
    {
        internal uint StructSize;
        public readonly ulong Connection, Tick, Age;
        public readonly double ViewTick;
    }

    public struct ServerInfo
    {
        internal uint StructSize;
        public readonly ulong Tick, Actors;
        internal readonly IntPtr Address, Fingerprint;
    }

    struct NativeServerConfig
    {
        public uint StructSize, Budget, Threads, MaxConnections, TimeoutMs;
        public Flag IsYUp;
        public IntPtr Listen, CertificateFile, KeyFile, Health, Origins, OriginCount;
    }
#pragma warning restore 169, 414, 649

    public sealed unsafe class Server : Endpoint
    {
        static readonly Native.Bulk Spawner = Native.repgraph_server_spawn, Writer = Native.repgraph_server_write,
            Reader = Native.repgraph_server_read;
        static readonly Native.Lister Lister = Native.repgraph_server_actors;

        public Server(Schema schema, ServerConfig config = null) : base(schema, config?.Listen != null)
        {
            config = config ?? new ServerConfig();
            try
            {
                using (var origins = Pinned.Of(config.Origins.Select(origin => Scratch.Copy(origin).Data).ToArray(),
                    0))
                {
                    var native = new NativeServerConfig
                    {
                        StructSize = (uint)sizeof(NativeServerConfig),
                        Budget = config.Budget,
                        Threads = config.Threads,
                        MaxConnections = config.MaxConnections,
                        TimeoutMs = config.TimeoutMs,
                        IsYUp = config.IsYUp,
                        Listen = Scratch.Copy(config.Listen).Data,
                        CertificateFile = Scratch.Copy(config.CertificateFile).Data,
                        KeyFile = Scratch.Copy(config.KeyFile).Data,
                        Health = Scratch.Copy(config.Health).Data,
                        Origins = origins.Address,
                        OriginCount = (IntPtr)config.Origins.Length,
                    };
                    Native.Check(Native.repgraph_server_new(schema.Handle, &native, out Handle));
                }
            }
            catch
            {
                Dispose();
                throw;
            }
        }

        public string Address => Native.String(Info.Address);
        public string Fingerprint => Native.String(Info.Fingerprint);

        public ServerInfo Info
        {
            get
            {
                var info = new ServerInfo { StructSize = (uint)sizeof(ServerInfo) };
                Native.Check(Native.repgraph_server_info(Handle, &info));
                return info;
            }
        }

        public void Receive() => Native.Check(Native.repgraph_server_receive(Handle));

        /// <summary>Ends a frame. A server on QUIC needs no time.</summary>
        public void Tick(TimeSpan? now = null)
        {
            Scratch.Clear();
            Native.Check(Native.repgraph_server_tick(Handle, FrameTime(now)));
        }

        public bool PollEvent(out ServerEvent polled)
        {
            var array = Raw<ServerEvent>.Holding(new ServerEvent { StructSize = (uint)Raw<ServerEvent>.Size });
            bool isOne;
            using (var place = Pinned.Of(array, 1))
                isOne = Native.Check(Native.repgraph_server_poll_event(Handle, place.Address));
            polled = array[0];
            PolledCall = polled.Kind == ServerEventKind.Call || polled.Kind == ServerEventKind.Message ? polled.Call : (uint?)null;
            PolledData = polled.Data.Bytes;
            return isOne;
        }

        public bool PollInput<T>(out InputInfo info, out T input) where T : struct, IInput
        {
            CallIndex<T>();
            var filled = new InputInfo { StructSize = (uint)sizeof(InputInfo) };
            var one = Raw<T>.Holding(default(T));
            bool isOne;
            using (var value = Pinned.Of(one, 1))
                isOne = Native.Check(Native.repgraph_server_poll_input(Handle, &filled, value.Address,
                    (IntPtr)Raw<T>.Size));
            info = filled;
            input = one[0];
            return isOne;
        }

        public void Spawn<T>(ulong[] actors, T[] structs, int count) where T : struct, IActor =>
            InBulk(Spawner, actors, structs, count);
        public void Write<T>(ulong[] actors, T[] structs, int count) where T : struct, IActor =>
            InBulk(Writer, actors, structs, count);
        public void Read<T>(ulong[] actors, T[] into, int count) where T : struct, IActor =>
            InBulk(Reader, actors, into, count);
        public void Write<T>(ulong actor, T value) where T : struct, IActor =>
            Write(Raw<ulong>.Holding(actor), Raw<T>.Holding(value), 1);

        public ulong Spawn<T>(T value) where T : struct, IActor
        {
            var id = Raw<ulong>.Holding(0);
            Spawn(id, Raw<T>.Holding(value), 1);
            return id[0];
        }

        /// <summary>Lists the actors of T's class, and gives their number. The array is replaced if it is too small.</summary>
        public int Actors<T>(ref ulong[] actors) where T : struct, IActor =>
            List(Lister, (int)Class<T>().Index, ref actors);

        public void Despawn(ulong actor) =>
            Native.Check(Native.repgraph_server_despawn(Handle, (IntPtr)(&actor), IntPtr.Zero, (IntPtr)1));

        /// <summary>Positions and directions have x, y and z for each connection. Directions may be null.</summary>
        public void MoveViewers(ulong[] connections, float[] positions, float[] directions, int count)
        {
            using (Pinned ids = Pinned.Of(connections, count), at = Pinned.Of(positions, checked(3 * count)),
                facing = Pinned.Of(directions ?? positions, 3 * count))
            {
                var given = directions == null ? IntPtr.Zero : facing.Address;
                Native.Check(Native.repgraph_server_move_viewers(Handle, ids.Address, IntPtr.Zero, at.Address,
                    IntPtr.Zero, given, IntPtr.Zero, (IntPtr)count));
            }
        }

        public void Call<T>(ulong actor, T call) where T : struct, ICall
        {
            using (var value = Pinned.Of(Raw<T>.Holding(call), 1))
                Native.Check(Native.repgraph_server_call(Handle, actor, CallIndex<T>(), value.Address,
                    (IntPtr)Raw<T>.Size));
        }

        public void Send<T>(ulong connection, T message) where T : struct, ICall
        {
            using (var value = Pinned.Of(Raw<T>.Holding(message), 1))
                Native.Check(Native.repgraph_server_send(Handle, connection, CallIndex<T>(), value.Address,
                    (IntPtr)Raw<T>.Size));
        }

        public void Broadcast<T>(T message) where T : struct, ICall
        {
            using (var value = Pinned.Of(Raw<T>.Holding(message), 1))
                Native.Check(Native.repgraph_server_broadcast(Handle, CallIndex<T>(), value.Address,
                    (IntPtr)Raw<T>.Size));
        }

        /// <summary>Gives how many actors were left out, because the schema no longer has their class.</summary>
        public int Restore(string path) =>
            Native.Check(Native.repgraph_server_restore(Handle, Native.Utf8(path), out var lost)) ? (int)lost : 0;

        public ulong Connect(TimeSpan now, int datagramSize = 0) =>
            Native.Check(Native.repgraph_server_connect(Handle, (IntPtr)datagramSize, Nanoseconds(now),
                out var connection)) ? connection : 0;

        public void HandleDatagram(ulong connection, byte[] datagram, int length, TimeSpan now)
        {
            using (var data = Pinned.Of(datagram, length))
                Native.Check(Native.repgraph_server_handle_datagram(Handle, connection, data.Address, (IntPtr)length,
                    Nanoseconds(now)));
        }

        /// <summary>Copies the next datagram to a buffer of 1,200 bytes or more.</summary>
        public bool PollDatagram(out ulong connection, byte[] buffer, out int length)
        {
            var datagram = default(Text);
            var isOne = Native.Check(Native.repgraph_server_poll_datagram(Handle, out connection, &datagram));
            length = CopyOut(datagram.Bytes, buffer);
            return isOne;
        }

        public void BeginPlay() => Native.Check(Native.repgraph_server_begin_play(Handle));
        public void TearOff(ulong actor) => Native.Check(Native.repgraph_server_tear_off(Handle, actor));
        public void Accept(ulong connection) => Native.Check(Native.repgraph_server_accept(Handle, connection));
        public void Refuse(ulong connection, string reason) =>
            Native.Check(Native.repgraph_server_refuse(Handle, connection, Native.Utf8(reason)));
        public void Disconnect(ulong connection, string reason) =>
            Native.Check(Native.repgraph_server_disconnect(Handle, connection, Native.Utf8(reason)));
        public void SetBudget(ulong connection, uint budget) =>
            Native.Check(Native.repgraph_server_set_budget(Handle, connection, budget));
        public void Abort(ulong connection, string reason) =>
            Native.Check(Native.repgraph_server_abort(Handle, connection, Native.Utf8(reason)));
        public void SetOwner(ulong actor, ulong connection) =>
            Native.Check(Native.repgraph_server_set_owner(Handle, actor, connection));
        public void Possess(ulong connection, ulong actor) =>
            Native.Check(Native.repgraph_server_possess(Handle, connection, actor));
        public void Attach(ulong actor, ulong parent) =>
            Native.Check(Native.repgraph_server_attach(Handle, actor, parent));
        public void MarkTeleport(ulong actor) => Native.Check(Native.repgraph_server_mark_teleport(Handle, actor));
        public void SetCullDistance(ulong actor, float distance) =>
            Native.Check(Native.repgraph_server_set_cull_distance(Handle, actor, distance));
        public void SetAlwaysRelevant(ulong actor, bool isAlways) =>
            Native.Check(Native.repgraph_server_set_always_relevant(Handle, actor, Native.Byte(isAlways)));
        public void SetHidden(ulong actor, bool isHidden) =>
            Native.Check(Native.repgraph_server_set_hidden(Handle, actor, Native.Byte(isHidden)));
        public void SetSpace(ulong actor, uint space) =>
            Native.Check(Native.repgraph_server_set_space(Handle, actor, space));
        public void SetLevel(ulong actor, long level) =>
            Native.Check(Native.repgraph_server_set_level(Handle, actor, level));
        public void SetInGroup(ulong actor, ulong group, bool isIn) =>
            Native.Check(Native.repgraph_server_set_in_group(Handle, actor, group, Native.Byte(isIn)));
        public void SetPropertyGroup(ulong actor, ulong group, bool isSet) =>
            Native.Check(Native.repgraph_server_set_property_group(Handle, actor, group, Native.Byte(isSet)));
        public void SetSubscribed(ulong connection, ulong group, bool isSubscribed) =>
            Native.Check(Native.repgraph_server_set_subscribed(Handle, connection, group, Native.Byte(isSubscribed)));
        public void SetListed(ulong connection, ulong actor, bool isListed) =>
            Native.Check(Native.repgraph_server_set_listed(Handle, connection, actor, Native.Byte(isListed)));
        public void SetConcealed(ulong connection, ulong actor, bool isConcealed) =>
            Native.Check(Native.repgraph_server_set_concealed(Handle, connection, actor, Native.Byte(isConcealed)));
        public void SetPriority(ulong actor, float priority) =>
            Native.Check(Native.repgraph_server_set_priority(Handle, actor, priority));
        public void SetFrequency(ulong actor, float hertz) =>
            Native.Check(Native.repgraph_server_set_frequency(Handle, actor, hertz));
        public void SetDormancy(ulong actor, Dormancy dormancy) =>
            Native.Check(Native.repgraph_server_set_dormancy(Handle, actor, (uint)dormancy));
        public void SetDormantFor(ulong connection, ulong actor, bool isDormant) =>
            Native.Check(Native.repgraph_server_set_dormant_for(Handle, connection, actor, Native.Byte(isDormant)));
        public void Flush(ulong actor) => Native.Check(Native.repgraph_server_flush(Handle, actor));
        public void Save(string path) => Native.Check(Native.repgraph_server_save(Handle, Native.Utf8(path)));
    }
}
