//! A scripted model on loopback, which speaks both wire formats and keeps every byte that it gets.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub enum Answer {
    Text(String),
    /// A tool's name and arguments.
    Call(&'static str, Value),
    /// A status, then any more header lines, and a body.
    Http(&'static str, String),
    /// Nothing, until the other side hangs up.
    Silence,
}

impl Answer {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }
}

pub struct Model {
    url: String,
    /// The head and body of each request.
    received: Arc<Mutex<Vec<(String, String)>>>,
}

impl Model {
    /// `script` gets how many requests came before this one, and its body.
    pub fn start(script: impl Fn(usize, &Value) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let (script, received) = (Arc::new(script), Arc::new(Mutex::new(Vec::new())));
        let log = Arc::clone(&received);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                let (script, log) = (Arc::clone(&script), Arc::clone(&log));
                std::thread::spawn(move || {
                    let (head, body) = read_request(&stream)?;
                    let request = serde_json::from_str(&body).unwrap();
                    let is_anthropic = head.starts_with("POST /v1/messages ");
                    let turn = {
                        let mut log = log.lock().unwrap();
                        log.push((head, body));
                        log.len() - 1
                    };
                    let (status, body) = match script(turn, &request) {
                        Answer::Silence => return stream.read(&mut [0]).ok().map(drop),
                        Answer::Http(status, body) => (status, body),
                        said if is_anthropic => ("200 OK", as_anthropic(said, turn).to_string()),
                        said => ("200 OK", as_openai(said, turn).to_string()),
                    };
                    let length = body.len();
                    let response = format!(
                        "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
                    );
                    stream.write_all(response.as_bytes()).ok()
                });
            }
        });
        Self { url, received }
    }

    /// Gives these answers in order, and the last one ever after.
    pub fn saying(answers: Vec<Answer>) -> Self {
        Self::start(move |turn, _| answers[turn.min(answers.len() - 1)].clone())
    }

    /// The config's table that gives this model a role. It is patient, as a busy machine needs.
    pub fn table(&self, role: &str) -> String {
        format!(
            "\n[models.{role}]\nurl = '{}'\nmodel = 'scripted'\ntimeout = '50s'\n",
            self.url
        )
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn requests(&self) -> Vec<Value> {
        let received = self.received.lock().unwrap();
        let bodies = received.iter().map(|(_, body)| serde_json::from_str(body));
        bodies.map(Result::unwrap).collect()
    }

    /// Every byte received.
    pub fn transcript(&self) -> String {
        let received = self.received.lock().unwrap();
        received
            .iter()
            .flat_map(|(head, body)| [head.as_str(), body])
            .collect()
    }
}

fn read_request(stream: &TcpStream) -> Option<(String, String)> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        reader.read_line(&mut head).ok().filter(|read| *read > 0)?;
    }
    let lowercase = head.to_ascii_lowercase();
    let length = lowercase
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "))?;
    let mut body = vec![0; length.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    Some((head, String::from_utf8(body).ok()?))
}

fn as_openai(said: Answer, turn: usize) -> Value {
    let (message, finish_reason) = match said {
        Answer::Call(name, arguments) => {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            let call =
                json!({"id": format!("call_{turn}"), "type": "function", "function": function});
            (
                json!({"role": "assistant", "content": null, "tool_calls": [call]}),
                "tool_calls",
            )
        }
        Answer::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        _ => unreachable!(),
    };
    json!({"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]})
}

fn as_anthropic(said: Answer, turn: usize) -> Value {
    let (block, stop_reason) = match said {
        Answer::Call(name, input) => {
            let id = format!("toolu_{turn}");
            (
                json!({"type": "tool_use", "id": id, "name": name, "input": input}),
                "tool_use",
            )
        }
        Answer::Text(text) => (json!({"type": "text", "text": text}), "end_turn"),
        _ => unreachable!(),
    };
    json!({"type": "message", "role": "assistant", "content": [block], "stop_reason": stop_reason})
}
