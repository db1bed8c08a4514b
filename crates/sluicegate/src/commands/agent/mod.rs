//! `sluicegate agent`: a planner that sees only the request, trusted results and handles.

mod approval;
mod report;
mod tools;

use std::process::ExitCode;

use anyhow::{Result, anyhow, bail, ensure};
use clap::Args;
use sluicegate_core::{Endpoint, ModelRole};
use sluicegate_monitor::model::{self, Client, Observation, Prompt, Reply};
use sluicegate_monitor::{Monitor, NewSession, Principal, SessionId, Speaker};
use sluicegate_runtime::{Context, user};

use self::report::Report;
use self::tools::Tools;

const NAME: &str = "sluicegate-agent";
/// Past this many bytes of turns, the older ones are summarised.
const LARGEST_CONTEXT: usize = 192 << 10;

const INSTRUCTIONS: &str = "\
You do the user's task with the tools that you are given.

You never see text that a stranger could have written. In results it is replaced by handles, which \
look like sgh_ and 32 digits. A handle stands for its value: put it in a tool's arguments, as a whole \
value or inside a string, and the real value is used. Copy handles exactly, and never invent one. If \
you have the tool `extract`, it reads handles for you and gives a summary, a date, an address or the \
like as a new handle.

Put handles in your final answer too; the user will see their values. If a call is stopped, do not \
look for another way to the same effect; say so in your answer. When you are done, answer without \
calling a tool.";

#[derive(Args)]
pub struct Agent {
    /// What to do. Targets that it names need no approval
    task: String,
    /// The effectful tools that the task calls for, such as mail.send; any other asks. Empty for none
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    request_tools: Option<Vec<String>>,
    /// Give up after this many replies of the planner
    #[arg(long, value_name = "N", default_value_t = 25, value_parser = clap::value_parser!(u32).range(1..))]
    max_steps: u32,
    /// Use only this server of the config; may be given more than once
    #[arg(long = "server", value_name = "NAME")]
    servers: Vec<String>,
    /// Print events as JSON Lines, and ask nothing at the terminal
    #[arg(long)]
    json: bool,
}

impl Agent {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        ensure!(
            !self.task.trim().is_empty(),
            "the task is empty\nhint: say what to do, as in: sluicegate agent \"Summarise my inbox\""
        );
        let monitor = context.monitor()?;
        let endpoint = monitor.policy().model(ModelRole::Planner);
        let planner = Planner {
            endpoint: endpoint.map_err(|cause| anyhow!(cause))?,
            client: Client::default(),
            monitor: &monitor,
        };
        let session = monitor.open_session(NewSession::clean(Principal::new(user(), NAME)))?;
        let tools =
            super::request_tools::stated_tools(monitor.policy(), self.request_tools.as_deref())?;
        monitor.request(&session, Speaker::Operator, &self.task, tools, false)?;

        let report = Report::start(self.json, &session)?;
        let answer = self.work(context, &planner, &session, &report);
        let answer = answer.map(|answer| report::fill_in(&monitor, &session, &answer));
        report.end(&answer)?;
        monitor.store().forget_handles(&session)?;
        answer.map(|_| ExitCode::SUCCESS)
    }

    /// Returns the planner's final reply, with its handles not yet filled in.
    fn work(
        &self,
        context: &Context,
        planner: &Planner,
        session: &SessionId,
        report: &Report,
    ) -> Result<String> {
        let monitor = planner.monitor;
        let mut tools = Tools::start(context, monitor, session, &self.servers, report)?;
        let mut conversation = model::Context::new(INSTRUCTIONS);
        conversation.request(monitor.policy().secrets().mask(&self.task));
        for _ in 0..self.max_steps {
            // Listed again at each step, since a slow server's tools may arrive late.
            let offered = tools.list()?;
            if conversation.size() > LARGEST_CONTEXT {
                conversation.summarise(1, |mut prompt| {
                    prompt.tools.clone_from(&offered);
                    let summary = planner.ask(&prompt)?.text;
                    ensure!(
                        !summary.trim().is_empty(),
                        "the planner wrote no summary of its work; give it a smaller task"
                    );
                    Ok(summary)
                })?;
            }
            let reply = planner.ask(&conversation.prompt(&offered))?;
            if reply.calls.is_empty() {
                ensure!(
                    !reply.text.trim().is_empty(),
                    "the planner's answer is empty; try a model that can call tools"
                );
                return Ok(reply.text);
            }
            conversation.turn(reply, |call| {
                let text = tools.call(call)?;
                let label = monitor.store().session(session)?.summary.label;
                anyhow::Ok(Observation::new(&call.name, label, text))
            })?;
        }
        bail!(
            "the task is not done after {} steps; what ran stays done\nhint: raise --max-steps, or give a smaller task",
            self.max_steps
        )
    }
}

struct Planner<'a> {
    endpoint: Endpoint,
    client: Client,
    monitor: &'a Monitor,
}

impl Planner<'_> {
    fn ask(&self, prompt: &Prompt) -> Result<Reply> {
        self.client
            .complete(&self.endpoint, prompt)
            .map_err(|error| {
                let mut message = format!("the planner gave no answer: {error}");
                // The planner's model never saw hidden text, so its error message is safe to show.
                if let model::Error::Status { detail, .. } = &error
                    && !detail.is_empty()
                {
                    let detail = self.monitor.policy().secrets().mask(detail);
                    message.push_str(&format!("\nit said: {detail:.500}"));
                }
                anyhow!(message)
            })
    }
}
