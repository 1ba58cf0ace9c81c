// The wrapper's tests, on the showcase's schema. `scripts/c-check csharp` runs them on Mono and on .NET.

using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using Game;
using Repgraph;

static class Tests
{
    sealed class Rig : IDisposable
    {
        public readonly Server Server;
        public readonly Client Client;
        public readonly ulong Connection;
        readonly byte[] buffer = new byte[1200];
        TimeSpan now;

        public Rig()
        {
            using (var schema = new Schema(Manifest.Json))
            {
                Server = new Server(schema, new ServerConfig { Budget = uint.MaxValue });
                Client = new Client(schema, new ClientConfig { Login = new byte[] { 65 } });
            }
            Connection = Server.Connect(now);
            Expect(ServerHears(ServerEventKind.Login).Data.ToString() == "A");
            Server.Accept(Connection);
            ClientHears(ClientEventKind.Connected);
        }

        public void Tick()
        {
            now += TimeSpan.FromMilliseconds(33);
            Server.Tick(now);
            int length;
            while (Server.PollDatagram(out _, buffer, out length)) Client.HandleDatagram(buffer, length, now);
            Client.Receive(now);
            while (Client.PollDatagram(buffer, out length, now)) Server.HandleDatagram(Connection, buffer, length, now);
        }

        public ServerEvent ServerHears(ServerEventKind kind)
        {
            for (var ticks = 0; ; Tick(), Expect(ticks++ < 100))
                while (Server.PollEvent(out var polled)) if (polled.Kind == kind) return polled;
        }

        public ClientEvent ClientHears(ClientEventKind kind)
        {
            for (var ticks = 0; ; Tick(), Expect(ticks++ < 100))
                while (Client.PollEvent(out var polled)) if (polled.Kind == kind) return polled;
        }

        public void Dispose()
        {
            Client.Dispose();
            Server.Dispose();
        }
    }

    static void Expect(bool isTrue, [CallerLineNumber] int line = 0)
    {
        if (!isTrue) throw new InvalidOperationException($"line {line} failed");
    }

    static void Fails(Status status, Action mistake, [CallerLineNumber] int line = 0)
    {
        Status? found = null;
        try { mistake(); } catch (RepgraphException error) { found = error.Status; }
        Expect(found == status, line);
    }

    static void AValueOfEveryTypeGoesThereAndBack(Rig rig)
    {
        var client = rig.Client;
        var echo = new Echo
        {
            Seen = client.Text("é"),
            Flag = true,
            Wide = ulong.MaxValue,
            Exact = 0.1,
            Mood = Mood.Cross
        };
        echo.Rotation.W = 1;
        echo.Words = client.Slice(new[] { client.Text("a"), client.Text("") }, 2);
        echo.Scores = client.Slice(new[] { new EchoScoresEntry { Key = client.Text("x"), Value = -5 } }, 1);
        echo.Orders[2] = new Order
        {
            Variant = OrderVariant.Say,
            Say = new OrderSay
            {
                Line = client.Text("hi"),
                Times = 2
            }
        };
        client.Send(echo);
        rig.ServerHears(ServerEventKind.Message);
        Expect(!rig.Server.TryGet(out Equip _) && rig.Server.TryGet(out echo));
        rig.Server.Send(rig.Connection, echo);
        rig.ClientHears(ClientEventKind.Message);
        Expect(client.TryGet(out Echo back) && back.Seen.ToString() == "é" && back.Flag && back.Wide == ulong.MaxValue);
        Expect(back.Exact == 0.1 && back.Mood == Mood.Cross && back.Words.Length == 2 && back.Words[0].ToString() == "a");
        Expect(back.Scores[0].Value == -5 && back.Orders[2].Say.Line.ToString() == "hi" && back.Orders[2].Say.Times == 2);
    }

    static void AChangeSaysWhatItWas(Rig rig)
    {
        var hero = rig.Server.Spawn(new Hero { Name = rig.Server.Text("Ada"), Charge = 1 });
        rig.Server.Possess(rig.Connection, hero);
        Expect(rig.ClientHears(ClientEventKind.Spawned).Is<Hero>() && rig.Client.InfoOf(hero).IsPossessed);
        rig.Server.Write(hero, new Hero { Name = rig.Server.Text("Ada"), Charge = 2, Shield = true, Since = 9 });
        var changed = rig.ClientHears(ClientEventKind.Changed).Changed;
        Expect((changed & Hero.Masks.Shield) != 0 && (changed & Hero.Masks.Name) == 0);
        Expect(rig.Client.ReadOld<Hero>().Charge == 1 && rig.Client.Read<Hero>(hero).Since == 9);
    }

    static void MistakesAreExceptions(Rig rig)
    {
        var hero = rig.Server.Spawn(new Hero());
        Fails(Status.WrongType, () => rig.Server.Write(hero, new Mover()));
        Fails(Status.Stale, () => rig.Client.Read<Hero>(99));
        Fails(Status.ShortBuffer, () => rig.Client.Read(new ulong[2], new Hero[1], 2));
        Fails(Status.Null, () => rig.Server.Save(null));
        Fails(Status.Invalid, () => rig.Server.Tick());
        rig.Dispose();
        Fails(Status.Null, () => rig.Server.Tick(TimeSpan.Zero));
    }

#pragma warning disable 169, 649
    struct Vector { public float X, Y, Z; }
    struct Body : IPartOf<Mover> { public byte Team; public Vector Position; public uint Secret; }
    struct WithBool : IPartOf<Mover> { bool dead; float Yaw; }
    struct WithReference : IPartOf<Mover> { string label; float Yaw; }
    struct WithOtherView : IPartOf<Hero> { Slice<Text> Name; }
    struct WithOtherNumber : IPartOf<Mover> { int Yaw; }
    struct WithTypo : IPartOf<Mover> { float yaw; }
#pragma warning restore 169, 649

    static void AGamesOwnStructIsTakenOnlyIfItFits(Rig rig)
    {
        var mover = rig.Server.Spawn(new Body { Team = 1, Position = new Vector { Y = 2 }, Secret = 777 });
        var read = new[] { new Body { Secret = 5 } };
        rig.Server.Read(new[] { mover }, read, 1);
        Expect(read[0].Position.Y == 2 && read[0].Secret == 5);
        Fails(Status.WrongType, () => rig.Server.Write(mover, new WithBool()));
        Fails(Status.WrongType, () => rig.Server.Write(mover, new WithReference()));
        Fails(Status.WrongType, () => rig.Server.Spawn(new WithOtherView()));
        Fails(Status.WrongType, () => rig.Server.Write(mover, new WithOtherNumber()));
        Fails(Status.WrongType, () => rig.Server.Write(mover, new WithTypo()));
        using (var other = new Schema("{\"format\": 1, \"classes\": [{\"name\": \"Mover\"}]}"))
        using (var server = new Server(other))
        {
            ulong[] ids = null;
            Fails(Status.WrongType, () => server.Actors<Mover>(ref ids));
            Fails(Status.WrongType, () => server.Broadcast(new Echo()));
        }
    }

    static void ASteadyFrameMakesNoGarbage(Rig rig)
    {
        const int count = 200;
        ulong[] ids = new ulong[count], held = null;
        Mover[] movers = new Mover[count], drawn = new Mover[count];
        var positions = new double[3 * count];
        var hero = rig.Server.Spawn(new Hero());
        rig.Server.Possess(rig.Connection, hero);
        rig.Server.Spawn(ids, movers, count);
        long before = 0, cheers = 0, steered = 0, equips = 0;
        for (var frame = 0; frame < 200; frame++)
        {
            if (frame == 100) before = GC.GetAllocatedBytesForCurrentThread();
            for (var at = 0; at < count; at++) movers[at].Position.X = frame;
            while (rig.Server.PollEvent(out _)) if (rig.Server.TryGet(out Equip equip)) equips++;
            while (rig.Server.PollInput(out _, out Stick stick)) if (stick.X == 0.5f) steered++;
            rig.Server.Write(ids, movers, count);
            rig.Server.Write(hero, new Hero { Name = rig.Server.Text("Ada") });
            rig.Server.Call(hero, new Cheer());
            rig.Tick();
            while (rig.Client.PollEvent(out _)) if (rig.Client.TryGet(out Cheer cheer)) cheers++;
            while (rig.Client.Info.NextInputTick != 0) rig.Client.SendInput(new Stick { X = 0.5f });
            var found = rig.Client.Actors<Mover>(ref held);
            rig.Client.Sample(held, drawn, found);
            rig.Client.SamplePositions(held, positions, found);
            if (frame > 10) rig.Client.Call(hero, new Equip());
        }
        var garbage = GC.GetAllocatedBytesForCurrentThread() - before;
        Expect(garbage == 0);
        Expect(cheers == 200 && steered > 150 && equips > 150 && drawn[count - 1].Position.X > 190 && positions[0] > 190);
        // The counter itself must work.
        GC.KeepAlive(new byte[100000]);
        Expect(GC.GetAllocatedBytesForCurrentThread() > before);
    }

    static void Main()
    {
        Marshal.PrelinkAll(typeof(Client).Assembly.GetType("Repgraph.Native"));
        var tests = new Action<Rig>[]
        {
            AValueOfEveryTypeGoesThereAndBack, AChangeSaysWhatItWas, MistakesAreExceptions,
            AGamesOwnStructIsTakenOnlyIfItFits, ASteadyFrameMakesNoGarbage,
        };
        foreach (var test in tests) using (var rig = new Rig()) test(rig);
        Console.WriteLine("the C# wrapper's tests pass");
    }
}
