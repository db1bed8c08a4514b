//! Carrying out one permitted call, through as many rounds of questions as its server needs.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::caller::Caller;
use super::continuation::{Continuations, RequestDigest};
use super::guard::{Outcome, Topic};
use super::questions::{ANSWER_PATIENCE, MAX_OPEN_QUESTIONS, Question};
use super::resources::internal;
use super::server::{OpenCall, Server};
use crate::lock;
use crate::message::{Object, Reply, object};
use crate::peer::{Event, Exchange, NoReply};
use crate::protocol::{Era, List};
use crate::upstream::Connection;

const MAX_ROUNDS: usize = 100;
/// Progress restarts a call's time-out, up to this many time-outs in all.
const MAX_EXTENSIONS: u32 = 10;
/// The pause before a server that sent only state, and no question, is called again.
const POLL_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Execution<'a> {
    server: &'a Server,
    continuations: &'a Continuations,
    digest: RequestDigest,
    /// The request to answer. `None` between sending a modern client `input_required` and receiving its retry.
    caller: Option<Caller>,
    /// This call's key among the server's open calls.
    serial: u64,
    questions: mpsc::UnboundedReceiver<Question>,
}

impl<'a> Execution<'a> {
    pub fn new(
        server: &'a Server,
        continuations: &'a Continuations,
        caller: Caller,
        digest: RequestDigest,
    ) -> Self {
        let (sender, questions) = mpsc::unbounded_channel();
        let mut serial = 0;
        server.calls.send_modify(|calls| {
            serial = calls.last_key_value().map_or(0, |(newest, _)| newest + 1);
            let call = OpenCall {
                client: Arc::clone(&caller.client),
                peer: Arc::clone(&caller.peer),
                exchange: None,
                level: caller.level,
                questions: sender,
                parked: false,
            };
            calls.insert(serial, call);
        });
        Self {
            server,
            continuations,
            digest,
            caller: Some(caller),
            serial,
            questions,
        }
    }

    /// Sends the call. It is sent again only to continue it, over the same connection, or once if it
    /// was turned away because its session had ended.
    pub async fn run(
        &mut self,
        method: &str,
        mut params: Object,
        tool: Option<&Arc<Value>>,
    ) -> Outcome {
        let mut may_renew = true;
        let answered = loop {
            let sent = self.recheck(tool).await.and_then(|connection| {
                Ok((self.send(&connection, method, &mut params)?, connection))
            });
            let (exchange, connection) = match sent {
                Ok(sent) => sent,
                Err(why) => return Outcome::NotSent(why),
            };
            match self.await_reply(exchange).await {
                Ok(Err(NoReply::Expired)) if may_renew => may_renew = false,
                Ok(Err(cause @ (NoReply::Expired | NoReply::NotTaken(_)))) => {
                    return Outcome::NotSent(
                        self.blame(&format!("did not take the call: {cause}")),
                    );
                }
                Ok(reply) => break self.rounds(&connection, reply, method, params).await,
                Err(why) => break Err(why),
            }
        };
        match answered {
            Ok(reply) => Outcome::Answered(reply),
            Err(_) if self.caller().is_ok_and(Caller::is_cancelled) => Outcome::Cancelled,
            Err(why) => Outcome::Unknown(why),
        }
    }

    pub fn finish(mut self, reply: Reply) {
        if let Some(caller) = self.caller.take() {
            caller.respond(reply);
        }
    }

    /// While a call waited for approval, its server may have restarted or changed the tool.
    async fn recheck(&self, tool: Option<&Arc<Value>>) -> Result<Arc<Connection>, String> {
        let check = async {
            let connection = self.server.connection().await?;
            if let Some(judged) = tool {
                let listing = self.server.listing(List::Tools).await?;
                let listed = judged["name"]
                    .as_str()
                    .and_then(|name| listing.live.get(name));
                let guard = &self.server.guard;
                let is_same =
                    |listed| Arc::ptr_eq(listed, judged) || guard.is_same_tool(judged, listed);
                if !listed.is_some_and(is_same) {
                    return Err("the tool changed while the call was waiting".to_owned());
                }
            }
            Ok(connection)
        };
        self.unless_ended(check).await?
    }

    fn send(
        &self,
        connection: &Connection,
        method: &str,
        params: &mut Object,
    ) -> Result<Exchange, String> {
        let caller = self.caller()?;
        caller.address(params, connection.era, self.server.entry.sampling);
        let asked = *lock(&self.server.level);
        if let (Era::Modern, Some(level)) = (caller.era, caller.level)
            && asked.is_none_or(|asked| level < asked)
        {
            self.server.set_level(level);
        }
        let exchange = connection.peer.request(method, params);
        let exchange = exchange.ok_or_else(|| self.blame("is not taking requests"))?;
        self.update(|call| call.exchange = Some(exchange.id()));
        Ok(exchange)
    }

    async fn rounds(
        &mut self,
        connection: &Connection,
        mut reply: Result<Reply, NoReply>,
        method: &str,
        mut params: Object,
    ) -> Result<Reply, String> {
        for _ in 0..MAX_ROUNDS {
            let mut result =
                match reply.map_err(|cause| self.blame(&format!("gave no answer: {cause}")))? {
                    Ok(Value::Object(result)) => result,
                    Ok(_) => return Err(self.blame("answered with a result that is not an object")),
                    refusal @ Err(_) => return Ok(refusal),
                };
            match result.get("resultType").and_then(Value::as_str) {
                None | Some("complete") => return Ok(Ok(result.into())),
                Some("input_required") => {}
                Some(_) => {
                    return Err(self.blame("answered with a kind of result that is not supported"));
                }
            }
            let answers = self.answer_all(result.remove("inputRequests")).await?;
            params.shift_remove("requestState");
            params.shift_remove("inputResponses");
            params.extend(result.remove_entry("requestState"));
            if !answers.is_empty() {
                params.insert("inputResponses".into(), answers.into());
            }
            reply = self
                .await_reply(self.send(connection, method, &mut params)?)
                .await?;
        }
        Err(self.blame(&format!("asked for input more than {MAX_ROUNDS} times")))
    }

    /// Waits for the server's reply, passing its progress and questions on. Giving up drops the
    /// exchange, which tells the server to stop.
    async fn await_reply(
        &mut self,
        mut exchange: Exchange,
    ) -> Result<Result<Reply, NoReply>, String> {
        let limit = self.server.entry.call_timeout;
        let began = Instant::now();
        let mut latest = began + limit * MAX_EXTENSIONS;
        let mut deadline = began + limit;
        loop {
            let caller = self.caller.as_ref().ok_or_else(client_gone)?;
            tokio::select! {
                biased;
                event = exchange.next() => match event {
                    Event::Done(reply) => return Ok(reply),
                    Event::Progress(progress) => {
                        deadline = latest.min(Instant::now() + limit);
                        self.report(progress);
                    }
                    Event::Acknowledged => {}
                },
                () = caller.ended() => return Err(why_ended(caller)),
                Some(question) = self.questions.recv() => self.carry(question).await?,
                () = sleep_until(deadline) => {
                    // The time that a person takes to answer is not the server's.
                    if !self.server.questions.open_within(limit) || began.elapsed() > ANSWER_PATIENCE {
                        self.server.suspect.notify_one();
                        return Err(self.blame(&format!("timed out after {limit:?}")));
                    }
                    deadline = Instant::now() + limit;
                    latest = deadline + limit * MAX_EXTENSIONS;
                }
            }
        }
    }

    fn report(&self, progress: Object) {
        if let Some(caller) = &self.caller
            && let Some(token) = &caller.progress_token
            && !caller.is_cancelled()
            && let Some(mut progress) = self.server.inspected(Topic::Call, progress)
        {
            progress.insert("progressToken".into(), token.clone());
            caller.peer.notify("notifications/progress", &progress);
        }
    }

    /// Puts a legacy server's question to a modern client.
    async fn carry(&mut self, question: Question) -> Result<(), String> {
        let Question {
            method,
            params,
            answer,
        } = question;
        let reply = match self
            .server
            .screen(&method, params, &self.caller()?.capabilities)
        {
            Ok(params) => {
                let request = object([("method", method.into()), ("params", params.into())]);
                let mut answers = self.park(object([("question", request.into())])).await?;
                answers
                    .remove("question")
                    .ok_or_else(|| internal("the client did not answer".into()))
            }
            Err(refusal) => Err(refusal),
        };
        answer.send(reply).ok();
        Ok(())
    }

    /// Gets the answers to a modern server's `inputRequests` from a client of either era.
    async fn answer_all(&mut self, requests: Option<Value>) -> Result<Object, String> {
        let requests = into_object(requests);
        if requests.len() > MAX_OPEN_QUESTIONS {
            return Err(self.blame(&format!(
                "asked more than {MAX_OPEN_QUESTIONS} questions at once"
            )));
        }
        let unanswerable = |refusal: Value| {
            let why = refusal["message"].as_str().unwrap_or("the client refused");
            self.blame(&format!(
                "asked for input that it could not be given: {why}"
            ))
        };
        let mut screened = Vec::new();
        for (key, request) in requests {
            let mut request = into_object(Some(request));
            let method = request
                .get("method")
                .and_then(Value::as_str)
                .unwrap_or("")
                .to_owned();
            let params = into_object(request.remove("params"));
            let params = self
                .server
                .screen(&method, params, &self.caller()?.capabilities);
            screened.push((key, method, params.map_err(unanswerable)?));
        }
        if self.caller()?.era == Era::Modern {
            // The keys come from the server too, so they are inspected before the client gets them.
            let shown = |key: &String| {
                let mut shown = Value::from(key.clone());
                self.server.inspect(Topic::Anything, &mut shown)?;
                Ok::<_, String>(shown.as_str().unwrap_or_default().to_owned())
            };
            let (mut keys, mut requests) = (Vec::new(), Object::new());
            for (key, method, params) in screened {
                let shown = shown(&key)?;
                requests.insert(shown.clone(), json!({"method": method, "params": params}));
                keys.push((key, shown));
            }
            let mut answers = self.park(requests).await?;
            let answered = |(key, shown): (String, String)| Some((key, answers.remove(&shown)?));
            return Ok(keys.into_iter().filter_map(answered).collect());
        }
        if screened.is_empty() {
            self.unless_ended(sleep(POLL_PAUSE)).await?;
        }
        let mut answers = Object::new();
        for (key, method, params) in screened {
            let caller = self.caller()?;
            let asking = self.server.ask_legacy_client(
                (&caller.client, &caller.peer),
                &method,
                params,
                None,
            );
            answers.insert(key, self.unless_ended(asking).await?.map_err(unanswerable)?);
        }
        Ok(answers)
    }

    /// Answers a modern client with `input_required`, and waits for its retry.
    async fn park(&mut self, requests: Object) -> Result<Object, String> {
        let caller = self.caller.take().ok_or_else(client_gone)?;
        if caller.is_cancelled() {
            return Err(why_ended(&caller));
        }
        let (state, resumed) = self.continuations.park(&self.digest);
        let mut result = json!({"resultType": "input_required", "requestState": state});
        if !requests.is_empty() {
            result["inputRequests"] = requests.into();
        }
        self.update(|call| call.parked = true);
        caller.respond(Ok(result));
        let resumed = timeout(ANSWER_PATIENCE, resumed).await;
        let (caller, answers) = resumed.ok().and_then(Result::ok).ok_or_else(client_gone)?;
        self.update(|call| {
            (call.parked, call.level) = (false, caller.level);
            (call.client, call.peer) = (Arc::clone(&caller.client), Arc::clone(&caller.peer));
        });
        self.caller = Some(caller);
        Ok(into_object(Some(answers)))
    }

    async fn unless_ended<T>(&self, work: impl Future<Output = T>) -> Result<T, String> {
        let caller = self.caller()?;
        tokio::select! {
            biased;
            () = caller.ended() => Err(why_ended(caller)),
            done = work => Ok(done),
        }
    }

    fn caller(&self) -> Result<&Caller, String> {
        self.caller.as_ref().ok_or_else(client_gone)
    }

    fn update(&self, change: impl FnOnce(&mut OpenCall)) {
        self.server
            .calls
            .send_modify(|calls| calls.get_mut(&self.serial).map_or((), change));
    }

    fn blame(&self, what: &str) -> String {
        format!("the server `{}` {what}", self.server.entry.name)
    }
}

impl Drop for Execution<'_> {
    fn drop(&mut self) {
        self.server
            .calls
            .send_modify(|calls| drop(calls.remove(&self.serial)));
    }
}

fn into_object(value: Option<Value>) -> Object {
    match value {
        Some(Value::Object(members)) => members,
        _ => Object::new(),
    }
}

fn why_ended(caller: &Caller) -> String {
    let why = if caller.is_cancelled() {
        "the client cancelled the call"
    } else {
        "the gateway was stopped"
    };
    why.to_owned()
}

fn client_gone() -> String {
    "the client did not come back with the input that the server asked for".to_owned()
}
