/** Where a challenge is answered: the tenant's own page if it has one, with `{id}` standing for the challenge's id. */
export function linkTemplate(approvalUrl: string | undefined, origin: string): string {
  return approvalUrl ?? `${origin}/v1/challenges/{id}`;
}
