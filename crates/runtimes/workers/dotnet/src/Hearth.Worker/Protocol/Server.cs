using System.Collections.Concurrent;
using Microsoft.AspNetCore.Http;

namespace Hearth.Worker;

/// <summary>Starts each request on the thread pool, and hands it the frames that follow.</summary>
internal sealed class Server(Connection connection, RequestDelegate function, Func<bool> takeTicket)
{
    private readonly ConcurrentDictionary<uint, Exchange> _running = new();

    public bool IsIdle => _running.IsEmpty;

    /// <summary>Returns once hearth has gone.</summary>
    public void Serve()
    {
        while (connection.Receive() is { } frame)
        {
            if (frame.Kind == Kind.Request)
            {
                Start(frame);
            }
            else if (_running.TryGetValue(frame.Id, out var exchange))
            {
                exchange.Receive(frame);
            }
        }
    }

    private void Start(Frame request)
    {
        if (!takeTicket())
        {
            connection.Send(new Frame(Kind.Skipped, request.Id));
            return;
        }
        var exchange = _running[request.Id] = new Exchange(connection, request);
        AllowThreadForEachRequest();
        Task.Run(async () =>
        {
            await exchange.Run(function);
            _running.TryRemove(KeyValuePair.Create(request.Id, exchange));
        });
    }

    /// <summary>Handlers may block, and beyond its minimum the pool adds only a thread or two a second.</summary>
    private void AllowThreadForEachRequest()
    {
        var wanted = Environment.ProcessorCount;
        foreach (var (_, exchange) in _running)
        {
            wanted += exchange.HasEnded ? 0 : 1;
        }
        ThreadPool.GetMinThreads(out var allowed, out var forCompletions);
        if (wanted > allowed)
        {
            ThreadPool.SetMinThreads(wanted, forCompletions);
        }
    }
}
