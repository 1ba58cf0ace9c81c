// The client. Each method is the C function of the same name, which repgraph.h describes.

using System;

namespace Repgraph
{
    public sealed class ClientConfig
    {
        /// <summary>HOST:PORT, to connect over QUIC. With null, the game moves the datagrams itself.</summary>
        public string Server { get; set; }
        /// <summary>The one certificate to accept. By default, any that the system trusts.</summary>
        public string Fingerprint { get; set; }
        public string AuthoritiesFile { get; set; }
        public byte[] Login { get; set; } = Array.Empty<byte>();
        public uint TimeoutMs { get; set; }
        public float SendRate { get; set; }
    }

    public enum ClientEventKind : uint
    {
        Connected = 1, Disconnected, Spawned, BeginPlay, Changed, OwnerChanged, ParentChanged, Resolved, Unresolved,
        Call,
        Removed, Message, MatchStarted, WorldReset,
    }

    public enum RemoveReason : uint { NotRelevant = 1, Destroyed, LevelUnloaded, TornOff }

#pragma warning disable 169, 414, 649 // The library reads and fills these structs.
    public struct ClientEvent
    {
        internal uint StructSize;
        public readonly ClientEventKind Kind;
        public readonly ulong Actor, UserData, Tick, Changed, Other;
        internal readonly uint ClassIndex, Call, Reason;
        internal readonly Slice<byte> Data;

        public RemoveReason RemoveReason => (RemoveReason)Reason;
        public DisconnectReason DisconnectReason => (DisconnectReason)Reason;
        /// <summary>Why the connection ended.</summary>
        public Text Message =>
            Kind == ClientEventKind.Disconnected ? new Text { Data = Data.Data, Count = Data.Count } : default(Text);

        /// <summary>Whether it is about an actor of T's class.</summary>
        public bool Is<T>() where T : struct, IActor => Actor != 0 && ClassIndex == Declared<T>.Class?.Index;
    }

    public struct ClientInfo
    {
        internal uint StructSize;
        public readonly Flag IsConnected, HasEnded, IsFinished, IsCaughtUp;
        public readonly ulong ServerTick, NextInputTick;
        public readonly double ViewTick, RttMs;
    }

    public struct ActorInfo
    {
        internal uint StructSize;
        readonly uint classIndex;
        public readonly ulong Owner, Parent;
        public readonly Flag IsOwned, IsPossessed, IsDormant;
    }

    struct NativeClientConfig
    {
        public uint StructSize, TimeoutMs;
        public ulong Nonce;
        public IntPtr Login, LoginLength;
        public float SendRate;
        public IntPtr Server, Fingerprint, AuthoritiesFile;
    }
#pragma warning restore 169, 414, 649

    public sealed unsafe class Client : Endpoint
    {
        static readonly Native.Bulk Reader = Native.repgraph_client_read, Sampler = Native.repgraph_client_sample;
        static readonly Native.Lister Lister = Native.repgraph_client_actors;

        public Client(Schema schema, ClientConfig config = null) : base(schema, config?.Server != null)
        {
            config = config ?? new ClientConfig();
            try
            {
                using (var login = Pinned.Of(config.Login, 0))
                {
                    var native = new NativeClientConfig
                    {
                        StructSize = (uint)sizeof(NativeClientConfig),
                        TimeoutMs = config.TimeoutMs,
                        Login = login.Address,
                        LoginLength = (IntPtr)config.Login.Length,
                        SendRate = config.SendRate,
                        Server = Scratch.Copy(config.Server).Data,
                        Fingerprint = Scratch.Copy(config.Fingerprint).Data,
                        AuthoritiesFile = Scratch.Copy(config.AuthoritiesFile).Data,
                    };
                    Native.Check(Native.repgraph_client_new(schema.Handle, &native, out Handle));
                }
            }
            catch
            {
                Dispose();
                throw;
            }
        }

        public ClientInfo Info
        {
            get
            {
                var info = new ClientInfo { StructSize = (uint)sizeof(ClientInfo) };
                Native.Check(Native.repgraph_client_info(Handle, &info));
                return info;
            }
        }

        /// <summary>Begins a frame. A client on QUIC needs no time.</summary>
        public void Receive(TimeSpan? now = null)
        {
            Scratch.Clear();
            Native.Check(Native.repgraph_client_receive(Handle, FrameTime(now)));
        }

        public void Transmit() => Native.Check(Native.repgraph_client_transmit(Handle));

        public bool PollEvent(out ClientEvent polled)
        {
            var array = Raw<ClientEvent>.Holding(new ClientEvent { StructSize = (uint)Raw<ClientEvent>.Size });
            bool isOne;
            using (var place = Pinned.Of(array, 1))
                isOne = Native.Check(Native.repgraph_client_poll_event(Handle, place.Address));
            polled = array[0];
            PolledCall = polled.Kind == ClientEventKind.Call || polled.Kind == ClientEventKind.Message ? polled.Call : (uint?)null;
            PolledData = polled.Data;
            return isOne;
        }

        /// <summary>Lists the actors of T's class, and gives their number. The array is replaced if it is too small.</summary>
        public int Actors<T>(ref ulong[] actors) where T : struct, IActor =>
            List(Lister, (int)Class<T>().Index, ref actors);

        public void Read<T>(ulong[] actors, T[] into, int count) where T : struct, IActor =>
            InBulk(Reader, actors, into, count);

        public void Sample<T>(ulong[] actors, T[] into, int count) where T : struct, IActor =>
            InBulk(Sampler, actors, into, count);

        public T Read<T>(ulong actor) where T : struct, IActor
        {
            var one = Raw<T>.Holding(default(T));
            Read(Raw<ulong>.Holding(actor), one, 1);
            return one[0];
        }

        public T ReadOld<T>() where T : struct, IActor
        {
            var layout = Layout<T>();
            var one = Raw<T>.Holding(default(T));
            using (var place = Pinned.Of(one, 1))
                Native.Check(Native.repgraph_client_read_old(Handle, layout, place.Address));
            return one[0];
        }

        /// <summary>Writes x, y and z for each actor.</summary>
        public void SamplePositions(ulong[] actors, double[] positions, int count)
        {
            using (Pinned ids = Pinned.Of(actors, count), to = Pinned.Of(positions, checked(3 * count)))
                Native.Check(Native.repgraph_client_sample_positions(Handle, ids.Address, IntPtr.Zero, to.Address,
                    IntPtr.Zero, (IntPtr)count));
        }

        public ActorInfo InfoOf(ulong actor)
        {
            var info = new ActorInfo { StructSize = (uint)sizeof(ActorInfo) };
            Native.Check(Native.repgraph_client_actor_info(Handle, actor, &info));
            return info;
        }

        public void Call<T>(ulong actor, T call) where T : struct, ICall
        {
            using (var value = Pinned.Of(Raw<T>.Holding(call), 1))
                Native.Check(Native.repgraph_client_call(Handle, actor, CallIndex<T>(), value.Address,
                    (IntPtr)Raw<T>.Size));
        }

        public void Send<T>(T message) where T : struct, ICall
        {
            using (var value = Pinned.Of(Raw<T>.Holding(message), 1))
                Native.Check(Native.repgraph_client_send(Handle, CallIndex<T>(), value.Address, (IntPtr)Raw<T>.Size));
        }

        /// <summary>Gives it back as the server will get it.</summary>
        public T SendInput<T>(T input) where T : struct, IInput
        {
            CallIndex<T>();
            var one = Raw<T>.Holding(input);
            using (var value = Pinned.Of(one, 1))
                Native.Check(Native.repgraph_client_send_input(Handle, value.Address, (IntPtr)Raw<T>.Size));
            return one[0];
        }

        public void HandleDatagram(byte[] datagram, int length, TimeSpan now)
        {
            using (var data = Pinned.Of(datagram, length))
                Native.Check(Native.repgraph_client_handle_datagram(Handle, data.Address, (IntPtr)length,
                    Nanoseconds(now)));
        }

        /// <summary>Copies the next datagram to a buffer of 1,200 bytes or more.</summary>
        public bool PollDatagram(byte[] buffer, out int length, TimeSpan now)
        {
            var datagram = default(Text);
            var isOne = Native.Check(Native.repgraph_client_poll_datagram(Handle, Nanoseconds(now), &datagram));
            length = CopyOut(datagram.Bytes, buffer);
            return isOne;
        }

        public void SetDatagramSize(int size) =>
            Native.Check(Native.repgraph_client_set_datagram_size(Handle, (IntPtr)size));
        public void SetUserData(ulong actor, ulong data) =>
            Native.Check(Native.repgraph_client_set_user_data(Handle, actor, data));
        public void SetLevelLoaded(uint level, bool isLoaded) =>
            Native.Check(Native.repgraph_client_set_level_loaded(Handle, level, Native.Byte(isLoaded)));
        public void Disconnect(string reason) =>
            Native.Check(Native.repgraph_client_disconnect(Handle, Native.Utf8(reason)));
        public void Abort(string reason) => Native.Check(Native.repgraph_client_abort(Handle, Native.Utf8(reason)));
    }
}
