using Microsoft.AspNetCore.Http;
using Microsoft.AspNetCore.Http.Features;

namespace Hearth.Worker;

/// <summary>One request, from its first frame to its last, as ASP.NET's <see cref="HttpContext"/>.</summary>
internal sealed class Exchange
{
    private readonly Frame _request;
    private readonly RequestBody _body;
    private readonly Response _response;
    private readonly CancellationTokenSource _callerGone = new();

    public Exchange(Connection connection, Frame request)
    {
        _request = request;
        _body = new RequestBody(connection, request);
        _response = new Response(connection, request, _callerGone.Token);
    }

    public bool HasEnded => _response.HasEnded;

    public void Receive(Frame frame)
    {
        switch (frame.Kind)
        {
            case Kind.Data:
                _body.Append(frame);
                break;
            case Kind.Credit:
                _response.Credit.Grant(frame.Argument);
                break;
            case Kind.Cancel:
                // The token's callbacks are the function's code, which must not hold up the receiving thread.
                _ = _callerGone.CancelAsync();
                break;
        }
    }

    /// <summary>Ends the request, whatever happens.</summary>
    public async Task Run(RequestDelegate function)
    {
        using var output = MarkedOutput.Attribute(_request);
        try
        {
            await Answer(function);
        }
        catch (OperationCanceledException) when (_callerGone.IsCancellationRequested)
        {
            _response.Abandon();
        }
        catch (Exception error)
        {
            _response.Fail(Failures.Describe(error));
        }
        await _response.RunCompletionCallbacks();
    }

    private async Task Answer(RequestDelegate function)
    {
        if (await _body.Whole.WaitAsync(_callerGone.Token) is not { } body)
        {
            _response.StatusCode = StatusCodes.Status413PayloadTooLarge;
            _response.Headers.ContentType = Replies.PlainText;
            await _response.Stream.WriteAsync(RequestBody.Refusal);
            await _response.CompleteAsync();
            return;
        }
        var request = Heads.ParseRequest(_request.Payload.AsSpan(0, _request.Argument));
        request.Body = body;
        var features = new FeatureCollection();
        features.Set<IHttpRequestFeature>(request);
        features.Set<IHttpResponseFeature>(_response);
        features.Set<IHttpResponseBodyFeature>(_response);
        features.Set<IServiceProvidersFeature>(new MvcServices());
        await function(new DefaultHttpContext(features) { RequestAborted = _callerGone.Token, FormOptions = new() });
        await _response.CompleteAsync();
    }
}
